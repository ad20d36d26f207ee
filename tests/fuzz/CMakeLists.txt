# Every build compiles the targets, so that the linters see them. INGOT_FUZZ also links them with libFuzzer.
add_library(fuzz_harness STATIC harness.c passes.c)
target_link_libraries(fuzz_harness PUBLIC ingot_data)
target_include_directories(fuzz_harness PUBLIC ..)

file(GLOB sources CONFIGURE_DEPENDS targets/*.c)
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  if(INGOT_FUZZ)
    add_executable(fuzz_${name} "${source}")
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT "${source}")
  endif()
  target_include_directories(fuzz_${name} PRIVATE .)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
endforeach()

target_sources(fuzz_onnx PRIVATE onnx_mutator.c)
target_link_options(fuzz_onnx PRIVATE LINKER:--wrap=lua_sethook)
add_executable(onnx_seeds onnx_seeds.c)
target_link_libraries(onnx_seeds PRIVATE ingot_compiler)

if(INGOT_FUZZ)
  set_property(SOURCE "${PROJECT_SOURCE_DIR}/compiler/base/context.c" TARGET_DIRECTORY ingot_compiler APPEND
    PROPERTY COMPILE_DEFINITIONS INGOT_CHUNK_BYTES=0)
endif()
