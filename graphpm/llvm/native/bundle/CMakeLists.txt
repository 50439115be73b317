# The wheel's own LLVM: one shared library, linked from the static ones, for the bridge and lld.
#
# It exports the components below, which are those that the bridge and a C++ pass plugin may use.
# Of the rest, such as the targets, it keeps only what those reach. Its symbols have a version of
# their own, so they are never taken for those of another LLVM in the process, nor the reverse.
set(exported
  AggressiveInstCombine Analysis AsmParser BinaryFormat BitReader BitWriter BitstreamReader CodeGen
  CodeGenTypes Core Coroutines DebugInfoDWARF DebugInfoDWARFLowLevel Demangle IRPrinter IRReader
  InstCombine Instrumentation LTO Linker MC MCParser ObjCopy Object Option OrcJIT Passes Plugins
  ProfileData Remarks ScalarOpts Support Target TargetParser TransformUtils Vectorize ipo)
list(TRANSFORM exported REPLACE ".+" "${llvm_libdir}/libLLVM\\0.a")
execute_process(COMMAND "${llvm_config}" --link-static --libfiles all-targets dtlto orcjit
                OUTPUT_VARIABLE others OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(others)
list(FILTER others EXCLUDE REGEX "Polly")
# Support is not taken whole, because its Z3Solver would need Z3. Its other symbols are asked for.
set(support "${llvm_libdir}/libLLVMSupport.a")
set(whole ${exported})
list(REMOVE_ITEM whole ${support})
list(REMOVE_ITEM others ${whole})

function(symbols result)
  execute_process(COMMAND "${llvm_bindir}/llvm-nm" -gjA --quiet ${ARGN}
                  OUTPUT_VARIABLE lines COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "[^\n]*Z3Solver[^\n]*\n" "" lines "${lines}")
  string(REGEX REPLACE "[^\n]* ([^ \n]+)\n" "\\1;\n" lines "${lines}")
  set(${result} "${lines}" PARENT_SCOPE)
endfunction()
symbols(for_plugins --defined-only ${exported})
symbols(of_support --defined-only --no-weak ${support})
symbols(for_lld --undefined-only ${lld_libraries})
file(CONFIGURE OUTPUT llvm.map CONTENT
     "GRAPHPM_LLVM_${llvm_major} { global:\n${for_plugins}${for_lld}LLVMInitialize*Target;
      LLVMInitialize*TargetInfo; LLVMInitialize*TargetMC; LLVMInitialize*AsmP*; local: *; };")
string(REGEX REPLACE "([^\n]+);" "--undefined=\\1" wanted "${of_support}${for_lld}")
file(CONFIGURE OUTPUT wanted.txt CONTENT "${wanted}")

add_library(graphpm-llvm SHARED missing.cpp)
target_compile_features(graphpm-llvm PRIVATE cxx_std_17)
target_include_directories(graphpm-llvm SYSTEM PRIVATE "${llvm_includedir}")
target_link_libraries(graphpm-llvm PRIVATE
  -Wl,--whole-archive ${whole} -Wl,--no-whole-archive ${others} ${zlib} "${libraries}/libzstd.a")
target_link_options(graphpm-llvm PRIVATE "-B${llvm_bindir}" -fuse-ld=lld
  "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/llvm.map,--undefined-version"
  "LINKER:@${CMAKE_CURRENT_BINARY_DIR}/wanted.txt"
  "LINKER:--gc-sections,-Bsymbolic-functions,-O2,-z,defs,-z,nodelete"
  "LINKER:--emit-relocs") # BOLT needs those, and installing strips them.
set_property(TARGET graphpm-llvm PROPERTY LINK_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/llvm.map")
install(TARGETS graphpm-llvm LIBRARY DESTINATION graphpm/llvm)

# The bridge has its own copies of LLVM's inline functions and template statics. They need the
# version too, and GCC must not make them unique in the process, as that goes by the name alone.
file(CONFIGURE OUTPUT bridge.map CONTENT "GRAPHPM_LLVM_${llvm_major} { global: *; };")
target_link_options(_native PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/bridge.map,-Bsymbolic-functions")
foreach(target _native join)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
endforeach()

file(REAL_PATH "${jemalloc}" jemalloc_file)
install(PROGRAMS "${jemalloc_file}" DESTINATION graphpm/llvm RENAME libjemalloc.so.2)

# Debian's packages have the notices of what the wheel carries.
set(licenses "${SKBUILD_METADATA_DIR}/licenses")
install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION "${licenses}")
install(FILES "${llvm_libdir}/../../../share/doc/llvm-${llvm_major}-dev/copyright"
        DESTINATION "${licenses}" RENAME LLVM-and-lld)
install(FILES "${GRAPHPM_DEBIAN}/usr/share/doc/libjemalloc2/copyright"
        DESTINATION "${licenses}" RENAME jemalloc)
install(FILES "${GRAPHPM_DEBIAN}/usr/share/doc/libzstd-dev/copyright"
        DESTINATION "${licenses}" RENAME zstd)
install(FILES "${nanobind_DIR}/../../nanobind-${nanobind_VERSION}.dist-info/licenses/LICENSE"
        DESTINATION "${licenses}" RENAME nanobind)
