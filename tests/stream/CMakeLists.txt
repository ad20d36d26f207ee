ingot_add_test(stream_pieces pieces.c)
ingot_add_test(stream_refusals refusals.c)
target_compile_definitions(test_stream_pieces PRIVATE $<$<NOT:$<BOOL:${INGOT_JIT}>>:WITHOUT_JIT>)
