if(NOT INGOT_JIT)
  add_compile_definitions(INGOT_WITHOUT_JIT)
endif()
ingot_add_test(oracle oracle.c calls.c fixture.c group.c kinds.c)
configure_file(harness.lua scripts/harness.lua COPYONLY)
if(TARGET ingot)
  ingot_add_test(oracle_networks networks.c calls.c fixture.c group.c ../cli/harness.c)
  add_dependencies(test_oracle_networks ingot)
endif()

# The JIT computes these convolutions directly, and the native engine's sample may miss them.
add_test(NAME oracle_winograd COMMAND test_oracle)
set_tests_properties(oracle_winograd PROPERTIES ENVIRONMENT
  "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache;INGOT_ORACLE_ENGINE=native;INGOT_ORACLE_CASES=F.conv2d((x * y):sin()")
