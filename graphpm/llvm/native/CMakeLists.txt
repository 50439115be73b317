cmake_minimum_required(VERSION 3.19)
project(graphpm_bridge LANGUAGES CXX)

option(GRAPHPM_BUNDLE "Carry LLVM, lld and jemalloc in the package, as the wheel does" OFF)
set(GRAPHPM_DEBIAN "" CACHE PATH "A folder of unpacked packages that has jemalloc, zlib and zstd")

# llvm-config, not LLVM's CMake package: that one insists on every library LLVM was built with.
include(compat/versions.cmake)
if(DEFINED ENV{LLVM_CONFIG} AND NOT "$ENV{LLVM_CONFIG}" STREQUAL "")
  set(candidates "$ENV{LLVM_CONFIG}")
else()
  list(TRANSFORM llvm_versions PREPEND llvm-config- OUTPUT_VARIABLE candidates)
  list(APPEND candidates llvm-config)
endif()
foreach(candidate ${candidates})
  execute_process(COMMAND "${candidate}" --version OUTPUT_VARIABLE version ERROR_QUIET)
  string(REGEX REPLACE "\\..*" "" llvm_major "${version}")
  if(llvm_major IN_LIST llvm_versions)
    set(llvm_config "${candidate}")
    break()
  endif()
endforeach()
if(NOT llvm_config)
  list(JOIN llvm_versions " or " versions)
  list(GET llvm_versions 0 n)
  message(FATAL_ERROR "graphpm needs LLVM ${versions}. Install it (on Debian: apt-get install "
                      "llvm-${n}-dev clang-${n} lld-${n} liblld-${n}-dev), or set LLVM_CONFIG to "
                      "its llvm-config.")
endif()

foreach(query includedir libdir bindir libfiles version)
  execute_process(COMMAND "${llvm_config}" --link-shared --${query}
                  OUTPUT_VARIABLE llvm_${query} OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
endforeach()

set(lld_libraries "${llvm_libdir}/liblldELF.a" "${llvm_libdir}/liblldCommon.a")
foreach(library ${lld_libraries})
  if(NOT EXISTS "${library}")
    message(FATAL_ERROR "graphpm needs lld as a library, and ${library} is missing "
                        "(on Debian: apt-get install liblld-${llvm_major}-dev).")
  endif()
endforeach()
set(libraries "${GRAPHPM_DEBIAN}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
set(jemalloc "${libraries}/libjemalloc.so.2")
find_library(zlib z HINTS "${libraries}" NO_CACHE)

# Where the installed package finds what it uses. A relative path starts at graphpm/llvm.
if(GRAPHPM_BUNDLE)
  set(llvm graphpm-llvm)
  set(installed_llvm libgraphpm-llvm.so)
  set(installed_jemalloc libjemalloc.so.2)
  set(installed_tools "")
  set(CMAKE_INSTALL_RPATH "$ORIGIN")
else()
  set(llvm "${llvm_libfiles}")
  set(installed_llvm "${llvm_libfiles}")
  set(installed_jemalloc "${jemalloc}")
  set(installed_tools "${llvm_bindir}")
  set(CMAKE_INSTALL_RPATH "${llvm_libdir}")
endif()
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# A symbol's flags are defined once, in Python, where plans can read them without loading LLVM.
set(flags_file "${CMAKE_CURRENT_SOURCE_DIR}/../../summary/flags.py")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${flags_file}")
file(READ "${flags_file}" flags)
string(REGEX MATCHALL "\n[A-Z_]+ = 1 << [0-9]+" flags "${flags}")
list(JOIN flags "," flags)
string(REPLACE "1 <<" "1u <<" flags "${flags}")
file(CONFIGURE OUTPUT generated/flags.h
     CONTENT "#pragma once\nnamespace graphpm::flag { enum : unsigned {${flags}\n}; }\n")
include_directories("${CMAKE_CURRENT_BINARY_DIR}/generated")

file(GLOB sources CONFIGURE_DEPENDS
  *.cpp compat/*.cpp ir/*.cpp link/*.cpp parts/*.cpp passes/*.cpp summary/*.cpp)
nanobind_add_module(_native NOMINSIZE ${sources})
target_compile_features(_native PRIVATE cxx_std_17)
# Nearly all the time is spent inside libLLVM, and -O1 compiles much faster.
target_compile_options(_native PRIVATE -Wall -O1 -fno-semantic-interposition
                                       -fvisibility-inlines-hidden)
target_include_directories(_native PRIVATE .)
target_include_directories(_native SYSTEM PRIVATE "${llvm_includedir}")
target_link_libraries(_native PRIVATE "${llvm}")
# LLVM identifies analyses and IR units by the addresses of template statics, so this module
# must share libLLVM's copies of them and not hide its own.
set_target_properties(_native PROPERTIES CXX_VISIBILITY_PRESET default)
# Only compat/ may reach into LLVM's private parts.
file(GLOB compat compat/*.cpp)
set_source_files_properties(${compat} PROPERTIES COMPILE_OPTIONS -fno-access-control)
# Reading LLVM's headers is most of the time that a file takes, so up to a dozen files of one
# folder share one reading. Names that are private to a file must therefore differ within a folder.
set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(folder . compat ir link parts passes summary)
  file(GLOB members ${folder}/*.cpp)
  string(MAKE_C_IDENTIFIER ${folder} name)
  set(count 0)
  foreach(member ${members})
    math(EXPR batch "${count} / 12")
    set_source_files_properties(${member} PROPERTIES UNITY_GROUP ${name}${batch})
    math(EXPR count "${count} + 1")
  endforeach()
endforeach()
# The join is all the bridge's own code, and runs on one core, so it is worth -O2.
file(GLOB join CONFIGURE_DEPENDS join/*.cpp join/dwarf/*.cpp)
add_library(join OBJECT ${join})
target_compile_features(join PRIVATE cxx_std_17)
target_compile_options(join PRIVATE -Wall -O2 -fno-semantic-interposition)
target_include_directories(join PRIVATE .)
target_include_directories(join SYSTEM PRIVATE "${llvm_includedir}")
set_target_properties(join PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON)
target_link_libraries(_native PRIVATE join)
# nanobind's types are hidden, and GCC warns of each lambda here that holds one.
target_compile_options(_native PRIVATE -Wno-attributes)
set_source_files_properties(bindings.cpp join/join.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(GRAPHPM_BUNDLE)
  add_subdirectory(bundle)
endif()
add_subdirectory(compat/lld)
add_subdirectory(launcher)
if(SKBUILD_STATE STREQUAL "editable")
  add_subdirectory(editable)
endif()

configure_file(_build.py.in _build.py @ONLY)
install(TARGETS _native LIBRARY DESTINATION graphpm/llvm)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/_build.py" DESTINATION graphpm/llvm)
