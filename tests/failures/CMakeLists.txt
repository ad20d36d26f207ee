if(NOT TARGET ingot OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# Calls that can be made to fail, and a context in which every allocation is such a call.
add_library(failing OBJECT failing.c "${PROJECT_SOURCE_DIR}/compiler/base/context.c")
target_compile_definitions(failing PRIVATE INGOT_CHUNK_BYTES=0)
target_link_libraries(failing PRIVATE ingot_compiler)
set(wrapped mmap pthread_create json_loads json_loadb json_loadf json_load_file onig_new onig_region_resize)
if(INGOT_JIT)
  list(APPEND wrapped tcc_new tcc_get_symbol tcc_delete)
endif()
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(failing INTERFACE ${wrapped})

add_executable(failing_ingot $<TARGET_OBJECTS:ingot>)
target_link_libraries(failing_ingot PRIVATE failing ingot_train)
set_target_properties(failing_ingot PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

foreach(name IN ITEMS api cache command_memory leaks library_memory writes)
  ingot_add_test(failures_${name} ${name}.c subject.c ../cli/harness.c)
  add_dependencies(test_failures_${name} ingot failing_ingot)
  target_compile_definitions(test_failures_${name} PRIVATE $<$<NOT:$<BOOL:${INGOT_JIT}>>:WITHOUT_JIT>
    $<$<BOOL:${INGOT_SANITIZE}>:SANITIZED>)
endforeach()
target_link_libraries(test_failures_leaks PRIVATE failing)
target_link_libraries(test_failures_library_memory PRIVATE failing)
