# Each minor version of Lua has a C interface of its own, and plain "lua" may be any of them.
pkg_search_module(LUA IMPORTED_TARGET lua5.4 lua-5.4 lua54 lua)
if(NOT LUA_FOUND)
  message(FATAL_ERROR "Ingot needs Lua 5.4, which pkg-config does not find: install it (liblua5.4-dev on Debian)")
elseif(NOT LUA_VERSION MATCHES "^5\\.4(\\.|$)")
  unset(LUA_FOUND CACHE) # so that the next run searches again
  message(FATAL_ERROR "Ingot needs Lua 5.4, but pkg-config finds Lua ${LUA_VERSION}: install 5.4 (liblua5.4-dev on "
    "Debian), or add its pkgconfig folder to PKG_CONFIG_PATH")
endif()
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET jansson libprotobuf-c libxxhash)

file(GLOB sources CONFIGURE_DEPENDS base/*.c graph/*.c script/*.c lower/*.c emit/*.c engine/*.c driver/*.c import/*.c model/*.c
  schedule/*.c target/*.c)
add_library(ingot_compiler STATIC ${sources})
target_include_directories(ingot_compiler PUBLIC . "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(ingot_compiler PUBLIC _GNU_SOURCE)
target_link_libraries(ingot_compiler PUBLIC ingot_runtime PkgConfig::LUA PkgConfig::LIBRARIES ${CMAKE_DL_LIBS})
set_target_properties(ingot_compiler PROPERTIES OUTPUT_NAME ingot)
# The same libraries as flags, for the installed package.
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flags)
set_property(TARGET ingot_compiler PROPERTY INGOT_SYSTEM_LIBRARIES ${LUA_LDFLAGS} ${LIBRARIES_LDFLAGS} ${dl_flags} -lm
  -lpthread)

# What a project that includes this one links: the library with its public headers and none of its own definitions.
add_library(ingot_public INTERFACE)
target_include_directories(ingot_public INTERFACE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/runtime")
target_link_libraries(ingot_public INTERFACE $<LINK_ONLY:ingot_compiler>)
add_library(Ingot::compiler ALIAS ingot_public)

add_subdirectory(import)
target_link_libraries(ingot_compiler PUBLIC ingot_onnx_schema) # its objects join the archive

# The Lua library is embedded as bytecode, each file under the name of its source.
add_executable(ingot_precompile script/precompile/precompile.c)
target_link_libraries(ingot_precompile PRIVATE PkgConfig::LUA)
file(GLOB_RECURSE lua_names CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/lua" lua/ingot/*.lua)
set(bytecode_files "")
foreach(name IN LISTS lua_names)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/lua/${name}")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/bytecode/${name}")
  get_filename_component(folder "${output}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${output}" COMMAND ingot_precompile "${name}" "${source}" "${output}"
    DEPENDS ingot_precompile "${source}" VERBATIM)
  list(APPEND bytecode_files "${output}")
endforeach()
ingot_embed(ingot_compiler ingot_lua_files "${CMAKE_CURRENT_BINARY_DIR}/bytecode" ${bytecode_files})
file(GLOB runtime_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/runtime/*.[ch]")
ingot_embed(ingot_compiler ingot_runtime_files "${PROJECT_SOURCE_DIR}/runtime" ${runtime_files})

if(INGOT_JIT)
  add_subdirectory(engine/host)
endif()
add_subdirectory(data)
add_subdirectory(train)
add_subdirectory(cli)
add_subdirectory(train/mpi)
