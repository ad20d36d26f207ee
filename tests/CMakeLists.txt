pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# `scripts/test` leaves these to `scripts/test --long`. Of the others, the slowest start first.
set(long_tests generated_embedded guards_limits package_fetched random_engines)
set(slow_tests cli_streaming generated_architectures generated_everywhere oracle package_installed stream_pieces)

# ingot_add_test(<name> <source>...) makes a cmocka program and registers it with CTest.
function(ingot_add_test name)
  add_executable(test_${name} ${ARGN})
  target_include_directories(test_${name} PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_compile_definitions(test_${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")
  target_link_libraries(test_${name} PRIVATE ingot_data PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache;INGOT_VERIFY=1")
  if(name IN_LIST long_tests)
    set_tests_properties(${name} PROPERTIES LABELS long)
  endif()
  if(name IN_LIST long_tests OR name IN_LIST slow_tests)
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endfunction()

# ingot_add_missing_test(<name> <tool>...) stands in for a test that cannot be built without these.
function(ingot_add_missing_test name)
  add_test(NAME ${name} COMMAND sh "${PROJECT_SOURCE_DIR}/tests/missing.sh" ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder "${suite}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
