cmake_minimum_required(VERSION 3.16)
project(shapes C CXX ASM)

add_library(area STATIC area.c sides.S)
add_library(report SHARED report.cpp)
add_executable(shapes main.c)
target_link_libraries(shapes area report)
