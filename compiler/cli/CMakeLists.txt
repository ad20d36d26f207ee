file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(ingot ${sources})
target_link_libraries(ingot PRIVATE ingot_data)
set_target_properties(ingot PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
