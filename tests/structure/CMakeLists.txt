foreach(name includes manual runtime)
  ingot_add_test(structure_${name} ${name}.c ../cli/harness.c)
endforeach()
add_dependencies(test_structure_manual ingot)
