set(lld_libraries "${llvm_libdir}/liblldELF.a" "${llvm_libdir}/liblldCommon.a")
foreach(library ${lld_libraries})
  if(NOT EXISTS "${library}")
    message(FATAL_ERROR "graphpm needs lld as a library, and ${library} is missing "
                        "(on Debian: apt-get install liblld-22-dev).")
  endif()
endforeach()

add_executable(graphpm-ld engine.cpp files.cpp late.cpp lto.cpp main.cpp options.cpp)
target_compile_features(graphpm-ld PRIVATE cxx_std_17)
target_compile_options(graphpm-ld PRIVATE -Wall -O1)
target_compile_definitions(graphpm-ld PRIVATE STOCK_LLD="${llvm_bindir}/ld.lld"
  JEMALLOC="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libjemalloc.so.2")
target_include_directories(graphpm-ld SYSTEM PRIVATE "${llvm_includedir}")
target_link_directories(graphpm-ld PRIVATE "${llvm_libdir}")
target_link_libraries(graphpm-ld PRIVATE ${lld_libraries} ${llvm_libs} pthread)
set_target_properties(graphpm-ld PROPERTIES INSTALL_RPATH "${llvm_libdir}" UNITY_BUILD ON)

execute_process(COMMAND "${llvm_bindir}/llvm-nm" -uj ${lld_libraries}
                OUTPUT_VARIABLE lld_calls ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
if(lld_calls MATCHES "\ndeflate\n")
  target_link_libraries(graphpm-ld PRIVATE z)
endif()
if(lld_calls MATCHES "\nZSTD_")
  target_link_libraries(graphpm-ld PRIVATE zstd)
endif()

# --wrap does nothing, and says nothing, where the call is not made.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrapped.txt)
file(STRINGS wrapped.txt wrapped REGEX "^[A-Z]")
foreach(line ${wrapped})
  string(REPLACE " " ";" fields "${line}")
  list(POP_FRONT fields name symbol)
  if(NOT lld_calls MATCHES "\n${symbol}\n")
    message(FATAL_ERROR "This lld does not call ${symbol}, which graphpm must intercept.")
  endif()
  target_compile_definitions(graphpm-ld PRIVATE ${name}="${symbol}")
  target_link_options(graphpm-ld PRIVATE "LINKER:--wrap=${symbol}")
endforeach()

# The command finds the engine beside itself, and the engine finds this copy in its package.
install(TARGETS graphpm-ld RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
install(TARGETS graphpm-ld RUNTIME DESTINATION graphpm/llvm)
