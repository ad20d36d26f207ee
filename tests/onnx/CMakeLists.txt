find_path(ONNX_TEST_DATA node/test_add/model.onnx PATHS /usr/share/libonnx-testdata/data REQUIRED)
ingot_add_test(onnx_backend backend.c backend_case.c)
target_compile_definitions(test_onnx_backend PRIVATE ONNX_TEST_DATA="${ONNX_TEST_DATA}")
