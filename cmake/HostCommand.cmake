# Ingot as a part of a cross build. Models are generated on the build machine, so the command is built apart, with that
# machine's own compiler and libraries, and nothing is compiled for the target here.
set(INGOT_COMMAND "" CACHE FILEPATH "An ingot of this version that runs on the build machine; if empty, one is built")
set(command "${INGOT_COMMAND}")

if(NOT command)
  include(ExternalProject)
  set(folder "${PROJECT_BINARY_DIR}/host")
  set(command "${folder}/ingot")
  # Cross builds often name their tools in these.
  set(clean_cmake "${CMAKE_COMMAND}" -E env)
  foreach(variable CC CFLAGS CPPFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE PKG_CONFIG PKG_CONFIG_PATH PKG_CONFIG_LIBDIR
          PKG_CONFIG_SYSROOT_DIR)
    list(APPEND clean_cmake --unset=${variable})
  endforeach()
  list(APPEND clean_cmake "${CMAKE_COMMAND}")
  # It only generates code: that needs no JIT, and takes less time than optimising it would.
  ExternalProject_Add(ingot_host
    SOURCE_DIR "${PROJECT_SOURCE_DIR}"
    BINARY_DIR "${folder}"
    CONFIGURE_COMMAND ${clean_cmake} -S <SOURCE_DIR> -B <BINARY_DIR> -G "${CMAKE_GENERATOR}"
                      "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" -DCMAKE_BUILD_TYPE=None -DINGOT_JIT=OFF
                      -DINGOT_TESTS=OFF
    BUILD_COMMAND ${clean_cmake} --build <BINARY_DIR> --target ingot
    BUILD_BYPRODUCTS "${command}"
    INSTALL_COMMAND "")
  set_property(GLOBAL PROPERTY INGOT_COMMAND_BUILDER ingot_host)
endif()

add_executable(Ingot::ingot IMPORTED GLOBAL)
set_target_properties(Ingot::ingot PROPERTIES IMPORTED_LOCATION "${command}")
