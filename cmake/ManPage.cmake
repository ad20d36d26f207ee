# cmake -DINGOT=<command> -DOUTPUT=<file> -P ManPage.cmake writes ingot(1) from the command's own --help texts.

function(ask result)
  execute_process(COMMAND "${INGOT}" ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\e" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  string(REPLACE "'" "\\(aq" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# The usage line, the summary, a tagged paragraph for each option, and the example.
function(describe command result)
  ask(text ${command} --help)
  string(REGEX REPLACE "^Usage: ([^\n]*)" ".SS ${command}\n.B \\1" text "${text}")
  string(REGEX REPLACE "\nExamples?:\n(.*)" "\nExample:\n.EX\n\\1.EE\n" text "${text}")
  set(option "\n  (\\\\-[^ \n]+( [^ \n]+)?)[ \n]+([^\n]+)")
  string(REGEX REPLACE "${option}" "\n.TP\n.B \\1\n\\\\&\\3" text "${text}")
  string(REPLACE "\n\n.TP" "\n.TP" text "${text}")
  string(REPLACE "\n\n" "\n.PP\n" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

ask(version --version)
string(STRIP "${version}" version)
ask(overview --help)
string(REGEX MATCH "^Usage: ([^\n]*)\n\n([^\n]*)" _ "${overview}")
set(page ".TH INGOT 1 \"\" \"${version}\"
.SH NAME
ingot \\- compile a neural network to C
.SH SYNOPSIS
.B ${CMAKE_MATCH_1}
.SH DESCRIPTION
${CMAKE_MATCH_2}
.SH COMMANDS
")
string(REGEX MATCHALL "\n  [a-z]+ +[A-Z]" rows "${overview}")
foreach(row IN LISTS rows)
  string(REGEX MATCH "[a-z]+" command "${row}")
  describe(${command} section)
  string(APPEND page "${section}")
endforeach()
file(WRITE "${OUTPUT}" "${page}.SH ENVIRONMENT
.TP
.B CC
The C compiler of the native engine.
.TP
.B XDG_CACHE_HOME
Where the native engine keeps what it has compiled.
.SH EXIT STATUS
0 is success, 1 is a bad script, file or run, and 2 is a bad command line.
.SH SEE ALSO
The manual and the example models, in
.I share/doc/ingot
under the prefix that Ingot is installed in.
")
