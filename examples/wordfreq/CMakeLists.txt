cmake_minimum_required(VERSION 3.16)
project(wordfreq C)

add_library(words STATIC table.c words.c)
add_executable(wordfreq main.c)
target_link_libraries(wordfreq words)
