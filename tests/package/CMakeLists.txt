# What a sanitized build would install can be neither linked plainly nor emulated.
if(INGOT_SANITIZE OR NOT TARGET ingot_man_page)
  return()
endif()
foreach(name installed fetched)
  ingot_add_test(package_${name} ${name}.c project.c ../cli/harness.c)
  add_dependencies(test_package_${name} ingot ingot_man_page)
endforeach()
