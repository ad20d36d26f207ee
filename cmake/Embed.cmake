# ingot_embed(<target> <symbol> <folder> <file>...) compiles files into the target, as the array
# `const EmbeddedFile <symbol>[]` (see compiler/base/embedded.h), each named by its path under <folder>.
if(CMAKE_SCRIPT_MODE_FILE)
  set(arrays "")
  set(rows "")
  set(index 0)
  foreach(path IN LISTS FILES)
    file(READ "${path}" hex HEX)
    string(REGEX REPLACE "(................................)" "\\1\n" hex "${hex}")
    string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
    file(RELATIVE_PATH name "${FOLDER}" "${path}")
    string(APPEND arrays "static const unsigned char file${index}[] = {\n${bytes}0};\n")
    string(APPEND rows "  {\"${name}\", (const char *)file${index}, sizeof file${index} - 1},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  file(WRITE "${OUTPUT}" "#include \"base/embedded.h\"\n${arrays}const EmbeddedFile ${SYMBOL}[] = {\n${rows}  {0}};\n")
  return()
endif()

function(ingot_embed target symbol folder)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${output}" "-DSYMBOL=${symbol}" "-DFOLDER=${folder}" "-DFILES=${ARGN}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${ARGN} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()
