# The JIT: libtcc, and a set of vector routines for each architecture that this kind of CPU may have.
find_path(TCC_INCLUDE_DIR libtcc.h)
find_library(TCC_LIBRARY tcc)
if(NOT TCC_INCLUDE_DIR OR NOT TCC_LIBRARY)
  message(FATAL_ERROR "libtcc is missing: install libtcc-dev, or configure with -DINGOT_JIT=OFF")
endif()

set(architectures portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND architectures sse2 avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND architectures neon)
endif()

set(compiler "${PROJECT_SOURCE_DIR}/compiler")
add_executable(ingot_write_routines write_routines.c "${compiler}/base/context.c" "${compiler}/base/text.c"
  "${compiler}/base/reserved.c" "${compiler}/base/map.c"
  "${compiler}/graph/ops.c" "${compiler}/target/architecture.c" "${compiler}/target/element.c"
  "${compiler}/emit/spell.c"
  "${compiler}/emit/register_tile.c")
target_include_directories(ingot_write_routines PRIVATE "${compiler}" "${PROJECT_SOURCE_DIR}/runtime")
target_link_libraries(ingot_write_routines PRIVATE m PkgConfig::LIBRARIES)

set(sources "${CMAKE_CURRENT_BINARY_DIR}/routines.c")
set(declarations "")
set(rows "")
foreach(name IN LISTS architectures)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/routines_${name}.c")
  add_custom_command(OUTPUT "${output}" COMMAND ingot_write_routines ${name} "${output}" DEPENDS ingot_write_routines
    VERBATIM)
  list(APPEND sources "${output}")
  string(APPEND declarations "extern const HostRoutine ingot_routines_${name}[];\n")
  string(APPEND rows "{\"${name}\", ingot_routines_${name}}, ")
endforeach()
file(CONFIGURE OUTPUT routines.c @ONLY
  CONTENT "#include \"engine/routines.h\"\n@declarations@const HostRoutines ingot_host_routines[] = {@rows@{0}};\n")

add_library(ingot_host_routines OBJECT ${sources})
target_include_directories(ingot_host_routines PRIVATE "${compiler}" "${PROJECT_SOURCE_DIR}/runtime")
# These are the JIT's inner loops, so they are optimised in every kind of build. Sanitizers would take minutes over
# their unrolled tiles, and cannot see the bounds of buffers inside an arena.
target_compile_options(ingot_host_routines PRIVATE -O2 -g0 -fno-sanitize=all)

target_sources(ingot_compiler PRIVATE $<TARGET_OBJECTS:ingot_host_routines>)
target_compile_definitions(ingot_compiler PUBLIC INGOT_JIT)
target_include_directories(ingot_compiler PRIVATE "${TCC_INCLUDE_DIR}")

# A static libtcc exports names such as `load` and `next`, which would clash with those of a program that links the
# library. So it becomes one member of the archive, in which only the functions of its header stay global.
if(TCC_LIBRARY MATCHES "\\.a$" AND CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF" AND CMAKE_OBJCOPY)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/libtcc.o")
  file(STRINGS "${TCC_INCLUDE_DIR}/libtcc.h" declarations REGEX "^LIBTCCAPI")
  string(REGEX MATCHALL "tcc_[a-z_]+" functions "${declarations}")
  list(TRANSFORM functions PREPEND --keep-global-symbol=)
  foreach(variable stdout stderr environ) # see jit.c
    list(APPEND functions --redefine-sym=${variable}=ingot_tcc_${variable})
  endforeach()
  add_custom_command(OUTPUT "${object}"
    COMMAND "${CMAKE_LINKER}" -r -d --whole-archive "${TCC_LIBRARY}" -o "${object}"
    COMMAND "${CMAKE_OBJCOPY}" ${functions} "${object}"
    DEPENDS "${TCC_LIBRARY}" VERBATIM)
  add_custom_target(ingot_libtcc DEPENDS "${object}")
  add_dependencies(ingot_compiler ingot_libtcc)
  target_sources(ingot_compiler PRIVATE "${object}")
else()
  target_link_libraries(ingot_compiler PUBLIC "${TCC_LIBRARY}")
  set_property(TARGET ingot_compiler APPEND PROPERTY INGOT_SYSTEM_LIBRARIES "${TCC_LIBRARY}")
endif()
