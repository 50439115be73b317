set(sources engine.cpp files.cpp late.cpp lto.cpp main.cpp options.cpp retry.cpp)
if(GRAPHPM_BUNDLE)
  # The program is installed twice, so in the wheel all of it, even main, is in one library.
  set(linker graphpm-lld)
  add_library(graphpm-lld SHARED ${sources})
  target_link_options(graphpm-lld PRIVATE "LINKER:--gc-sections,-Bsymbolic-functions,-z,defs")
  install(TARGETS graphpm-lld LIBRARY DESTINATION graphpm/llvm)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_executable(graphpm-ld empty.cpp)
  target_link_libraries(graphpm-ld PRIVATE graphpm-lld)
  # From bin/ to the packages, in each layout that pip installs to. The last is that of --target.
  set(python "python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}")
  set(folders lib/${python}/site-packages lib64/${python}/site-packages lib/${python}/dist-packages
              lib/python3/dist-packages lib/python .)
  list(TRANSFORM folders REPLACE ".+" "$ORIGIN/../\\0/graphpm/llvm")
  set_target_properties(graphpm-ld PROPERTIES INSTALL_RPATH "$ORIGIN;${folders}")
  set(stock_lld ld.lld-${llvm_major})
else()
  set(linker graphpm-ld)
  add_executable(graphpm-ld ${sources})
  set(stock_lld "${llvm_bindir}/ld.lld")
endif()
target_compile_features(${linker} PRIVATE cxx_std_17)
target_compile_options(${linker} PRIVATE -Wall -O1)
list(JOIN llvm_versions "," supported)
target_compile_definitions(${linker} PRIVATE STOCK_LLD="${stock_lld}" SUPPORTED_LLVMS=${supported}
                                             JEMALLOC="${installed_jemalloc}")
target_include_directories(${linker} SYSTEM PRIVATE "${llvm_includedir}")
target_link_libraries(${linker} PRIVATE ${lld_libraries} "${llvm}" pthread)
set_target_properties(${linker} PROPERTIES UNITY_BUILD ON)

execute_process(COMMAND "${llvm_bindir}/llvm-nm" -uj ${lld_libraries}
                OUTPUT_VARIABLE lld_calls ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
if(lld_calls MATCHES "\ndeflate\n")
  target_link_libraries(${linker} PRIVATE ${zlib})
endif()
if(lld_calls MATCHES "\nZSTD_" AND NOT GRAPHPM_BUNDLE)
  target_link_libraries(${linker} PRIVATE zstd)
endif()

# --wrap does nothing, and says nothing, where the call is not made.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrapped.txt)
file(STRINGS wrapped.txt wrapped REGEX "^[A-Z]")
foreach(line ${wrapped})
  string(REPLACE " " ";" fields "${line}")
  list(POP_FRONT fields name symbol)
  if(fields AND NOT llvm_major IN_LIST fields)
    continue()
  elseif(NOT lld_calls MATCHES "\n${symbol}\n")
    message(FATAL_ERROR "This lld does not call ${symbol}, which graphpm must intercept.")
  endif()
  target_compile_definitions(${linker} PRIVATE ${name}="${symbol}")
  target_link_options(${linker} PRIVATE "LINKER:--wrap=${symbol}")
endforeach()

# The command finds the engine beside itself. The engine finds the second copy in its package, and
# so does clang when it is asked for a link's command line, which is why that one has lld's name.
install(TARGETS graphpm-ld RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
install(PROGRAMS $<TARGET_FILE:graphpm-ld> DESTINATION graphpm/llvm RENAME ld.lld)
