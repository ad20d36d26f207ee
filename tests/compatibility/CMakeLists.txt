ingot_add_test(compatibility compatibility.c ../cli/harness.c)
add_dependencies(test_compatibility ingot)

file(GLOB clients CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */library_client.c)
foreach(client IN LISTS clients)
  get_filename_component(release "${client}" DIRECTORY)
  add_executable(library_client_${release} "${client}")
  target_link_libraries(library_client_${release} PRIVATE Ingot::compiler)
  set_target_properties(library_client_${release} PROPERTIES OUTPUT_NAME library_client
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${release}")
  add_dependencies(test_compatibility library_client_${release})
endforeach()
