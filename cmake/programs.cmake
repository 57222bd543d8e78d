# Settings shared by the project's own tests, examples and benchmarks.
set(OMPSPLIT_ARCHS "virtual;native" CACHE STRING "Architectures of the tests and examples")

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(ompsplit_warnings -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
add_compile_options(${ompsplit_warnings})

# Adds a test that passes if the command exits with 0 and prints nothing on stderr.
function(ompsplit_silent_test name)
  add_test(NAME ${name} COMMAND "${PROJECT_SOURCE_DIR}/cmake/silent.sh" ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()
