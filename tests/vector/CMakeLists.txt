# The same checks, compiled once for each architecture.
set(runtime "${PROJECT_SOURCE_DIR}/runtime")
set(sources "${CMAKE_CURRENT_SOURCE_DIR}/main.c" "${CMAKE_CURRENT_SOURCE_DIR}/checks.c")
file(GLOB headers CONFIGURE_DEPENDS *.h "${runtime}/*.h")

function(add_vector_test name)
  add_executable(test_vector_${name} ${sources})
  target_compile_definitions(test_vector_${name} PRIVATE ${ARGN})
  # Contraction is allowed here, as it is by default in a user's build, for the header to turn off.
  target_compile_options(test_vector_${name} PRIVATE -Wno-psabi $<$<C_COMPILER_ID:GNU>:-ffp-contract=fast>)
  target_include_directories(test_vector_${name} PRIVATE "${runtime}")
  target_link_libraries(test_vector_${name} PRIVATE m)
  add_test(NAME vector_${name} COMMAND test_vector_${name})
  set_tests_properties(vector_${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# Builds with another compiler: the remaining arguments are its command, and `runner` may be empty.
function(add_foreign_vector_test name runner)
  set(program "${CMAKE_CURRENT_BINARY_DIR}/vector_${name}")
  add_custom_command(OUTPUT "${program}" COMMAND ${ARGN} -Wall $<$<BOOL:${INGOT_WERROR}>:-Werror> "-I${runtime}"
                     ${sources} -lm -o "${program}" DEPENDS ${sources} ${headers} COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(test_vector_${name} ALL DEPENDS "${program}")
  add_test(NAME vector_${name} COMMAND ${runner} "${program}")
endfunction()

add_vector_test(portable INGOT_PORTABLE)

set(has_avx512 OFF)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_vector_test(sse2 INGOT_SSE2)
  add_vector_test(avx2 INGOT_AVX2)
  add_vector_test(avx512 INGOT_AVX512)
  add_vector_test(avx512_vnni INGOT_AVX512_VNNI)
  if(EXISTS /proc/cpuinfo)
    file(STRINGS /proc/cpuinfo has_avx512 REGEX "avx512vl" LIMIT_COUNT 1)
  endif()
endif()

find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
if(NOT has_avx512 AND SIMDE_INCLUDE_DIR)
  add_vector_test(simde INGOT_AVX512 INGOT_SIMDE)
  target_compile_options(test_vector_simde PRIVATE -fwrapv) # SIMDe does the wrapping instructions in signed C
  if(INGOT_SANITIZE) # gcc takes minutes over SIMDe once it is both inlined and instrumented
    target_compile_options(test_vector_simde PRIVATE -O0 -DSIMDE_NO_INLINE)
  endif()
  target_include_directories(test_vector_simde SYSTEM PRIVATE "${SIMDE_INCLUDE_DIR}")
elseif(NOT has_avx512)
  ingot_add_missing_test(vector_simde SIMDe)
endif()

find_program(AARCH64_GCC aarch64-linux-gnu-gcc)
find_program(QEMU_AARCH64 qemu-aarch64)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_vector_test(neon INGOT_NEON)
elseif(AARCH64_GCC AND QEMU_AARCH64)
  add_foreign_vector_test(neon "${QEMU_AARCH64}" "${AARCH64_GCC}" -O2 -Wextra -static -DINGOT_NEON)
else()
  ingot_add_missing_test(vector_neon aarch64-linux-gnu-gcc or qemu-aarch64)
endif()

find_program(ARM_GCC arm-none-eabi-gcc)
find_program(QEMU_ARM qemu-system-arm)
function(add_cortex_test core board)
  set(runner "${QEMU_ARM}" -M ${board} -display none -serial none -monitor none -semihosting -kernel)
  add_foreign_vector_test(cortex_${core} "${runner}" "${ARM_GCC}" -mcpu=cortex-${core} -mthumb -mfloat-abi=hard -O2
    --specs=rdimon.specs -Wl,--section-start=.vectors=0,-u,vectors -DSWEEP_STEP=400009
    "${PROJECT_SOURCE_DIR}/tests/generated/programs/cortex_m.c" ${ARGN})
endfunction()
if(ARM_GCC AND QEMU_ARM)
  add_cortex_test(m4 mps2-an386 -DINGOT_CORTEX_M4)
  add_cortex_test(m55 mps3-an547 -DINGOT_CORTEX_M55 -Wl,-Ttext-segment=0x21000000)
else()
  ingot_add_missing_test(vector_cortex arm-none-eabi-gcc or qemu-system-arm)
endif()

find_program(CLANG clang)
find_program(WASM_LD wasm-ld)
find_program(NODE node)
if(CLANG AND WASM_LD AND NODE AND EXISTS /usr/lib/wasm32-wasi)
  add_foreign_vector_test(wasm "${NODE};--no-warnings;${PROJECT_SOURCE_DIR}/tests/generated/programs/wasi.js" "${CLANG}"
    --target=wasm32-wasi -msimd128 -O2 -DINGOT_WASM)
else()
  ingot_add_missing_test(vector_wasm clang, lld, wasi-libc or nodejs)
endif()

find_program(TCC_PROGRAM tcc)
if(TCC_PROGRAM)
  add_foreign_vector_test(tcc "" "${TCC_PROGRAM}" -DINGOT_PORTABLE)
else()
  ingot_add_missing_test(vector_tcc tcc)
endif()
