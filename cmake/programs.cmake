# Settings shared by the project's own tests, examples and benchmarks.
set(OMPSPLIT_ARCHS "virtual native" CACHE STRING "Architectures of the tests and examples")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(ompsplit_warnings -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
  list(APPEND ompsplit_warnings -Wno-c2y-extensions) # doctest's macros use __COUNTER__.
endif()
_ompsplit_openmp_flags(ompsplit_openmp ompsplit_openmp_link)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${ompsplit_warnings};SHELL:${ompsplit_openmp}>")
add_link_options("SHELL:${ompsplit_openmp_link}")

# ompsplit_any_arch: whether the compiler takes any architecture. GCC and wrappers do not.
# ompsplit_no_offload: what turns offload off for a file.
_ompsplit_preset_images(ompsplit_preset)
set(ompsplit_any_arch FALSE)
set(ompsplit_no_offload "")
if(ompsplit_preset)
  set(ompsplit_no_offload --no-offload-arch=all -Qunused-arguments)
elseif(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  set(ompsplit_any_arch TRUE)
endif()

# Those of the architectures that this compiler can build.
function(ompsplit_buildable out)
  _ompsplit_parse_archs(archs ${ARGN})
  if(ompsplit_preset)
    set(archs ${ompsplit_preset})
  elseif(NOT ompsplit_any_arch)
    list(FILTER archs INCLUDE REGEX "^sm_")
  endif()
  set(${out} ${archs} host PARENT_SCOPE)
endfunction()

# ompsplit_program(<name> SOURCES <file>... [ARCHS <arch>...] [LEVEL <O0 to O3>] [SANITIZE <list>])
# A program in bin/. By default it is built at -O3 for OMPSPLIT_ARCHS.
function(ompsplit_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LEVEL;SANITIZE" "SOURCES;ARCHS")
  if(NOT arg_ARCHS)
    set(arg_ARCHS "${OMPSPLIT_ARCHS}")
  endif()
  if(NOT arg_LEVEL)
    set(arg_LEVEL O3)
  endif()
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ompsplit::ompsplit)
  target_compile_options(${name} PRIVATE -${arg_LEVEL})
  target_link_options(${name} PRIVATE -${arg_LEVEL}) # GPU code is generated at link time.
  if(arg_SANITIZE)
    ompsplit_sanitize(${name} ${arg_SANITIZE})
  endif()
  ompsplit_buildable(archs ${arg_ARCHS})
  ompsplit_offload(${name} ARCHS ${archs} UNOPTIMIZED_KERNELS) # LEVEL decides.
endfunction()

function(ompsplit_sanitize target sanitizers)
  set(flag -fsanitize=${sanitizers})
  if(ompsplit_preset)
    set(flag "SHELL:-Xarch_host ${flag}") # The wrapper's GPU images have no sanitizer runtime.
  endif()
  target_compile_options(${target} PRIVATE ${flag} -fno-sanitize-recover=all -g1)
  target_link_options(${target} PRIVATE ${flag})
endfunction()

# Adds a test that passes if the command exits with 0 and prints nothing on stderr.
function(ompsplit_silent_test name)
  add_test(NAME ${name} COMMAND "${PROJECT_SOURCE_DIR}/cmake/silent.sh" ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

# What the examples run on when the machine has no GPU; empty when it has. ./run demo reads the file.
_ompsplit_native_archs(gpus)
ompsplit_buildable(archs ${OMPSPLIT_ARCHS})
if(gpus)
  set(ompsplit_stand_ins "")
elseif("virtual" IN_LIST archs)
  set(ompsplit_stand_ins virtual:0,virtual:1,host@2) # Else two cores leave the host no thread.
else()
  set(ompsplit_stand_ins host)
endif()
file(WRITE "${PROJECT_BINARY_DIR}/devices-without-gpu" "${ompsplit_stand_ins}")
