foreach(name engines firmware quantize)
  ingot_add_test(integer_${name} ${name}.c ../cli/harness.c)
  add_dependencies(test_integer_${name} ingot)
  target_compile_definitions(test_integer_${name} PRIVATE $<$<NOT:$<BOOL:${INGOT_JIT}>>:WITHOUT_JIT>)
endforeach()

