add_executable(graphpm-cc cc.cpp)
target_compile_features(graphpm-cc PRIVATE cxx_std_20)
target_compile_options(graphpm-cc PRIVATE -Wall -O1)
target_compile_definitions(graphpm-cc PRIVATE TOOLS="${installed_tools}"
                                              VERSIONED_CLANG="clang-${llvm_major}")
install(TARGETS graphpm-cc RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
install(PROGRAMS $<TARGET_FILE:graphpm-cc> DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME graphpm-c++)
