# What `cmake --install` and CPack put on a machine. Every installed file finds the others by a relative path.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(header_folder "${CMAKE_INSTALL_INCLUDEDIR}/ingot")
set(runtime_folder "${CMAKE_INSTALL_DATADIR}/ingot/runtime")
set(doc_folder "${CMAKE_INSTALL_DATADIR}/doc/ingot")
# Under share/, where a cross build looks too.
set(package_folder "${CMAKE_INSTALL_DATADIR}/cmake/Ingot")

# Every installation writes this file, and so does CPack. If `sudo cmake --install` made it, only root could go on.
if(NOT EXISTS "${PROJECT_BINARY_DIR}/install_manifest.txt")
  file(TOUCH "${PROJECT_BINARY_DIR}/install_manifest.txt")
endif()

install(TARGETS ingot ingot_compiler ingot_runtime)
install(FILES include/ingot.h runtime/ingot_runtime.h DESTINATION "${header_folder}")
install(DIRECTORY runtime/ DESTINATION "${runtime_folder}" FILES_MATCHING PATTERN "*.[ch]")
install(DIRECTORY docs models DESTINATION "${doc_folder}")
install(FILES LICENSE DESTINATION "${doc_folder}" RENAME copyright)
install(FILES README.md CHANGELOG.md DESTINATION "${doc_folder}" OPTIONAL)

if(NOT CMAKE_CROSSCOMPILING)
  set(man_page "${PROJECT_BINARY_DIR}/ingot.1")
  add_custom_command(OUTPUT "${man_page}"
    COMMAND "${CMAKE_COMMAND}" "-DINGOT=$<TARGET_FILE:ingot>" "-DOUTPUT=${man_page}"
            -P "${PROJECT_SOURCE_DIR}/cmake/ManPage.cmake"
    DEPENDS ingot "${PROJECT_SOURCE_DIR}/cmake/ManPage.cmake" VERBATIM)
  add_custom_target(ingot_man_page ALL DEPENDS "${man_page}")
  install(FILES "${man_page}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
endif()

# The library is static, so its users link what it uses.
get_target_property(system_libraries ingot_compiler INGOT_SYSTEM_LIBRARIES)
list(JOIN system_libraries " " system_flags)

configure_package_config_file(cmake/package/IngotConfig.cmake.in package/IngotConfig.cmake
  INSTALL_DESTINATION "${package_folder}"
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_LIBDIR header_folder runtime_folder
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# A project that asks for one release builds with every later one.
write_basic_package_version_file(package/IngotConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES "${PROJECT_BINARY_DIR}/package/IngotConfig.cmake" "${PROJECT_BINARY_DIR}/package/IngotConfigVersion.cmake"
  cmake/package/IngotAddModel.cmake DESTINATION "${package_folder}")

file(RELATIVE_PATH prefix_from_pkgconfig "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "/$" "" prefix_from_pkgconfig "${prefix_from_pkgconfig}")
file(RELATIVE_PATH headers_from_prefix "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}/ingot")
file(RELATIVE_PATH command_from_prefix "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_BINDIR}/ingot")
configure_file(cmake/package/ingot.pc.in package/ingot.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/package/ingot.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(FILE_COMMAND file)
if(DPKG_SHLIBDEPS AND FILE_COMMAND)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_NAME ingot)
set(CPACK_PACKAGE_FILE_NAME "ingot-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
string(TOLOWER "${CPACK_PACKAGE_FILE_NAME}" CPACK_PACKAGE_FILE_NAME)
set(CPACK_PACKAGE_VENDOR "The Ingot authors")
set(CPACK_PACKAGE_CONTACT "${CPACK_PACKAGE_VENDOR}" CACHE STRING "The maintainer that packages name")
set(CPACK_PACKAGE_DESCRIPTION "Turns a short Lua script into fixed-size C that trains and predicts.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PROJECT_CONFIG_FILE "${PROJECT_SOURCE_DIR}/cmake/package/CPackProject.cmake")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev, libsndfile1, libtiff6 | libtiff5")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin, cmake, liblua5.4-dev, libjansson-dev, libxxhash-dev, libprotobuf-c-dev")
include(CPack)
