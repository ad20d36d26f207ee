add_library(random_support STATIC case.c compare.c dice.c fence.c recipes.c)
target_link_libraries(random_support PUBLIC ingot_compiler)
target_include_directories(random_support PRIVATE ..)
target_compile_definitions(random_support PUBLIC JIT_BUILT=$<BOOL:${INGOT_JIT}>)

foreach(name IN ITEMS engines gradients movement plans)
  ingot_add_test(random_${name} ${name}.c)
  target_link_libraries(test_random_${name} PRIVATE random_support)
endforeach()
