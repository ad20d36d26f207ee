# ingot_add_model(<target> <script>
#                 [NAME <name>] [ARCH <architecture>] [BATCH <rows>] [DEFINES <name>=<value>...]
#                 [INFERENCE] [EMBED <weights file>] [WEIGHT_TYPE <type>] [OPTIONS <option of ingot build>...])
#
# Generates C from the script at build time, and again when it or a file that it reads changes. The code is compiled
# into <target>, which becomes a static library if it does not exist yet.
#
# Whoever includes this provides the executable Ingot::ingot and the global property INGOT_RUNTIME_FOLDER.
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

# A build must know its files before the script has run, so the name is settled here and then given to the command.
function(_ingot_default_name script result)
  set(text "")
  if(EXISTS "${script}")
    file(READ "${script}" text)
  endif()
  string(REGEX REPLACE "--[^\n]*" "" text "${text}")
  set(braces "{[^{}]*}")
  set(fields "([^{}]|{([^{}]|${braces})*})*")
  if(text MATCHES "\\.model[ (]*{(${fields}[^A-Za-z0-9_.{}])?name *= *[\"']([A-Za-z0-9_]+)[\"']")
    set(name "${CMAKE_MATCH_4}")
  else()
    get_filename_component(name "${script}" NAME_WLE)
    string(REGEX REPLACE "[^A-Za-z0-9_]" "_" name "${name}")
    string(TOLOWER "${name}_" lower)
    if(NOT name MATCHES "^[A-Za-z]" OR lower MATCHES "^ingot_")
      set(name "model_${name}")
    endif()
  endif()
  set(${result} "${name}" PARENT_SCOPE)
endfunction()

function(_ingot_add_runtime target)
  get_property(folder GLOBAL PROPERTY INGOT_RUNTIME_FOLDER)
  file(GLOB sources "${folder}/*.c")
  target_sources(${target} PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS
                              "$<$<C_COMPILER_ID:GNU,Clang,AppleClang>:-fno-fast-math>")
  target_compile_features(${target} PRIVATE c_std_11)
  if(CMAKE_SYSTEM_NAME MATCHES "^Generic")
    target_compile_definitions(${target} PUBLIC INGOT_NO_THREADS INGOT_NO_FILES)
  else()
    find_package(Threads REQUIRED)
    set(libraries ${CMAKE_THREAD_LIBS_INIT})
  endif()
  if(NOT MSVC)
    list(APPEND libraries m)
  endif()
  # Set as properties, because a target's calls of target_link_libraries must all have keywords or all lack them.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${libraries})
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${libraries})
endfunction()

function(ingot_add_model target script)
  cmake_parse_arguments(PARSE_ARGV 2 model "INFERENCE" "NAME;ARCH;BATCH;EMBED;WEIGHT_TYPE" "DEFINES;OPTIONS")
  if(model_UNPARSED_ARGUMENTS OR model_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "ingot_add_model: unknown, or without a value: "
                        "${model_UNPARSED_ARGUMENTS} ${model_KEYWORDS_MISSING_VALUES}")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "ingot_add_model: models are C, so add C to the project's LANGUAGES")
  endif()
  get_filename_component(script "${script}" ABSOLUTE)
  if(NOT DEFINED model_NAME)
    _ingot_default_name("${script}" model_NAME)
  endif()
  if(NOT DEFINED model_ARCH)
    set(model_ARCH auto)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/ingot-models/${target}/${model_NAME}")
  set(stem "${folder}/${model_NAME}")
  set(kernels "${stem}.c")
  if(model_ARCH STREQUAL "auto")
    foreach(variant avx512 avx2 sse2 neon wasm portable)
      list(APPEND kernels "${stem}.${variant}.c")
    endforeach()
  endif()
  set(sources ${kernels})
  set(inputs "${script}")
  set(options --name ${model_NAME} --arch ${model_ARCH})
  list(TRANSFORM model_DEFINES PREPEND -D)
  if(DEFINED model_BATCH)
    list(APPEND options --batch ${model_BATCH})
  endif()
  if(model_INFERENCE)
    list(APPEND options --inference)
  endif()
  if(DEFINED model_WEIGHT_TYPE)
    list(APPEND options --weight-type ${model_WEIGHT_TYPE})
  endif()
  if(DEFINED model_EMBED)
    get_filename_component(weights "${model_EMBED}" ABSOLUTE)
    list(APPEND options --weights "${weights}" --embed)
    list(APPEND inputs "${weights}")
    list(APPEND sources "${stem}_weights.c")
  endif()

  # The command leaves unchanged files alone, and Make would then run it again at every build: hence the touch.
  get_property(builder GLOBAL PROPERTY INGOT_COMMAND_BUILDER)
  add_custom_command(
    OUTPUT ${sources}
    BYPRODUCTS "${stem}.h"
    COMMAND Ingot::ingot build "${script}" -o "${folder}" --depfile "${stem}.d" ${options} ${model_DEFINES}
            ${model_OPTIONS}
    COMMAND "${CMAKE_COMMAND}" -E touch ${sources}
    DEPENDS Ingot::ingot "$<TARGET_FILE:Ingot::ingot>" ${builder} ${inputs}
    DEPFILE "${stem}.d"
    COMMENT "Generating the model ${model_NAME}"
    VERBATIM)
  if(NOT TARGET ${target})
    add_library(${target} STATIC)
  endif()
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  # Kernels are of no use unoptimised, even while the rest of a program is debugged, and are wrong under its fast math.
  set(gnu "$<C_COMPILER_ID:GNU,Clang,AppleClang>")
  set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS
                              "$<$<AND:${gnu},$<OR:$<CONFIG:>,$<CONFIG:Debug>>>:-O2>;$<${gnu}:-fno-fast-math>")
  _ingot_add_runtime(${target})
endfunction()

cmake_policy(POP)
