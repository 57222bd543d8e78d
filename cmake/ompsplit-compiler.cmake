# Asks the compiler and the machine what they have.

set(_ompsplit_cache "$ENV{HOME}/.cache/ompsplit")
if(NOT "$ENV{OMPSPLIT_TOOLCHAIN}" STREQUAL "")
  set(_ompsplit_cache "$ENV{OMPSPLIT_TOOLCHAIN}")
elseif(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(_ompsplit_cache "$ENV{XDG_CACHE_HOME}/ompsplit")
endif()
set(OMPSPLIT_TOOLCHAIN "${_ompsplit_cache}" CACHE PATH "Where ./run setup put the GPU runtimes")
unset(_ompsplit_cache)

function(_ompsplit_stop)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "") # Keeps the semicolons in each piece.
  string(JOIN "" text ${arg_UNPARSED_ARGUMENTS})
  message(FATAL_ERROR "ompsplit_offload: ${text}")
endfunction()

# Appends words to the shell text in the variable `text`, quoting each.
function(_ompsplit_append text)
  set(result "${${text}}")
  foreach(word IN LISTS ARGN)
    if(word MATCHES "[ \t'\"\\]")
      string(REGEX REPLACE "([\"\\])" "\\\\\\1" word "${word}")
      set(word "\"${word}\"")
    endif()
    string(APPEND result " ${word}")
  endforeach()
  string(STRIP "${result}" result)
  set(${text} "${result}" PARENT_SCOPE)
endfunction()

# Makes a program from a template in this folder, filled with the caller's variables.
function(_ompsplit_write_script template path)
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${template}" "${path}"
                 @ONLY FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE WORLD_READ WORLD_EXECUTE)
endfunction()

# The compiler's command, with the project's own flags.
function(_ompsplit_compiler out)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_COMPILER_ARG1} ${CMAKE_CXX_FLAGS}")
  set(${out} "${CMAKE_CXX_COMPILER}" ${flags} PARENT_SCOPE)
endfunction()

# The compiler's answer to a -print option.
function(_ompsplit_ask out option)
  _ompsplit_compiler(compiler)
  execute_process(COMMAND ${compiler} ${option} OUTPUT_VARIABLE answer ERROR_QUIET
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${out} "${answer}" PARENT_SCOPE)
endfunction()

# Builds a program with one kernel. With -### in `flags`, only logs the steps.
function(_ompsplit_build_probe failed log flags)
  _ompsplit_compiler(compiler)
  separate_arguments(flags UNIX_COMMAND "${flags} ${CMAKE_EXE_LINKER_FLAGS}")
  execute_process(COMMAND "${CMAKE_COMMAND}" -E env LC_ALL=C ${compiler} -w ${flags}
                          "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ompsplit-probe.cpp"
                          -o "${CMAKE_BINARY_DIR}/CMakeFiles/ompsplit-probe"
                  RESULT_VARIABLE status OUTPUT_VARIABLE text ERROR_VARIABLE text)
  set(${failed} "${status}" PARENT_SCOPE)
  set(${log} "${text}" PARENT_SCOPE)
endfunction()

# The images that Clang builds unasked, as under a wrapper script.
function(_ompsplit_preset_images out)
  set(images "")
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    _ompsplit_build_probe(failed steps "-c -fopenmp -###")
    string(REGEX MATCHALL ",arch=[^,\"]*,kind=openmp" images "${steps}")
    list(TRANSFORM images REPLACE ",arch=(generic)?," ",arch=virtual,")
    list(TRANSFORM images REPLACE ",arch=(.+),kind=openmp" "\\1")
  endif()
  set(${out} "${images}" PARENT_SCOPE)
endfunction()

# The architectures of this machine's GPUs. A tool that is absent or fails has found none.
function(_ompsplit_native_archs out)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE listing ERROR_QUIET)
  string(REGEX MATCHALL "[^\n]+" archs "${listing}")
  list(FILTER archs INCLUDE REGEX "^[0-9]+\\.[0-9]$")
  list(TRANSFORM archs REPLACE "([0-9]+)\\.([0-9])" "sm_\\1\\2")
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    _ompsplit_ask(tool -print-prog-name=amdgpu-arch)
    execute_process(COMMAND "${tool}" OUTPUT_VARIABLE listing ERROR_QUIET)
    string(REGEX MATCHALL "gfx[0-9a-f]+" amd "${listing}")
    list(APPEND archs ${amd})
  endif()
  set(${out} "${archs}" PARENT_SCOPE)
endfunction()
