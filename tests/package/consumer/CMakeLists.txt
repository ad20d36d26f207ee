# A user's project. It takes Ingot from the git repository at INGOT_URL if that is set, else from an installation.
cmake_minimum_required(VERSION 3.21)
project(Consumer C)

if(INGOT_URL)
  include(FetchContent)
  FetchContent_Declare(Ingot GIT_REPOSITORY "${INGOT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(Ingot)
else()
  find_package(Ingot 1.0 REQUIRED)
endif()

ingot_add_model(narrow_model fit.lua NAME narrow BATCH 1 DEFINES outputs=2 INFERENCE)
add_executable(fit fit.c)
ingot_add_model(fit fit.lua)
target_link_libraries(fit narrow_model)

if(NOT CMAKE_CROSSCOMPILING)
  add_executable(live live.c)
  target_link_libraries(live Ingot::compiler)
endif()
