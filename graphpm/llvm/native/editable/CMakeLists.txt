# Shows an editable install to type checkers and editors.
#
# Python finds the checkout through an import hook, which they do not run or cannot use, and which
# alone puts schedulers/ and serialization/ inside the package. They all look first for a package
# `graphpm-stubs`, so this makes one of links to the source. It is in the checkout, as pip's own
# build folder may be temporary.
get_filename_component(checkout "${CMAKE_CURRENT_LIST_DIR}/../../../.." ABSOLUTE)
set(home "${checkout}/build/editable")
file(REMOVE_RECURSE "${home}")

foreach(folder graphpm schedulers serialization)
  # A real stub comes second, and takes the place of its module.
  foreach(suffix py pyi)
    file(GLOB_RECURSE modules RELATIVE "${checkout}" "${checkout}/${folder}/*.${suffix}")
    foreach(module ${modules})
      string(REGEX REPLACE "^(graphpm/)?(.*)\\.pyi?$" "${home}/graphpm-stubs/\\2.pyi" stub "${module}")
      get_filename_component(parent "${stub}" DIRECTORY)
      file(MAKE_DIRECTORY "${parent}")
      file(CREATE_LINK "${checkout}/${module}" "${stub}" SYMBOLIC)
    endforeach()
  endforeach()
endforeach()

file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/graphpm-stubs.pth" "${home}\n")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/graphpm-stubs.pth" DESTINATION .)
