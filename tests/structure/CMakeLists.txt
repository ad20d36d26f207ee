foreach(name includes runtime)
  ingot_add_test(structure_${name} ${name}.c ../cli/harness.c)
endforeach()
