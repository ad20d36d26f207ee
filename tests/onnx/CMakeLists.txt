find_path(ONNX_TEST_DATA node/test_add/model.onnx PATHS /usr/share/libonnx-testdata/data REQUIRED)
ingot_add_test(onnx_backend backend.c backend_case.c)
target_compile_definitions(test_onnx_backend PRIVATE ONNX_TEST_DATA="${ONNX_TEST_DATA}")
target_link_libraries(test_onnx_backend PRIVATE ingot_data)

ingot_add_test(onnx_commands commands.c builder.c ../cli/harness.c)
add_dependencies(test_onnx_commands ingot)
target_compile_definitions(test_onnx_commands PRIVATE $<$<NOT:$<BOOL:${INGOT_JIT}>>:WITHOUT_JIT>)
target_link_libraries(test_onnx_commands PRIVATE ingot_data)

ingot_add_test(onnx_limits limits.c builder.c samples.c ../cli/harness.c)

foreach(name roles numbers whole)
  ingot_add_test(onnx_${name} ${name}.c builder.c samples.c ../cli/harness.c)
  add_dependencies(test_onnx_${name} ingot)
  target_compile_definitions(test_onnx_${name} PRIVATE $<$<NOT:$<BOOL:${INGOT_JIT}>>:WITHOUT_JIT>)
  target_link_libraries(test_onnx_${name} PRIVATE ingot_data)
endforeach()
