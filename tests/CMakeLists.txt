# Gives each folder of tests its functions, adds the folders, and builds the offload suite.
set(OMPSPLIT_SUITES "O3 O0 asan tsan" CACHE STRING "Offload suite variants: O0 to O3, asan, tsan")

find_package(doctest QUIET)
if(NOT doctest_FOUND)
  message(FATAL_ERROR "The tests need doctest. Use ./run test, or pass -DOMPSPLIT_TESTS=OFF.")
endif()
add_library(ompsplit-test-main OBJECT main.cpp)
target_include_directories(ompsplit-test-main INTERFACE .)
target_compile_options(ompsplit-test-main PRIVATE ${ompsplit_no_offload})
target_link_libraries(ompsplit-test-main PUBLIC doctest::doctest ompsplit::ompsplit)
target_compile_definitions(ompsplit-test-main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# The compiler's command for tests that only parse a file.
_ompsplit_compiler(syntax_check)
separate_arguments(openmp UNIX_COMMAND "${ompsplit_openmp}")
list(APPEND syntax_check -std=c++20 ${openmp} ${ompsplit_no_offload} -fsyntax-only
     "-I${PROJECT_SOURCE_DIR}/include")

# ompsplit_host_test(<name> SOURCES <file>... [SANITIZE] [LIBRARIES <target>...])
# A doctest program without offload. SANITIZE adds AddressSanitizer and UBSan.
function(ompsplit_host_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SANITIZE "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ompsplit-test-main ${arg_LIBRARIES})
  target_compile_options(${name} PRIVATE ${ompsplit_no_offload})
  if(arg_SANITIZE)
    ompsplit_sanitize(${name} address,undefined)
  endif()
  ompsplit_silent_test(${name} $<TARGET_FILE:${name}>)
endfunction()

# ompsplit_suite_sources([NO_OFFLOAD] <file>...)
# Adds files to each variant of the offload suite. NO_OFFLOAD compiles them with -fopenmp alone.
function(ompsplit_suite_sources)
  cmake_parse_arguments(PARSE_ARGV 0 arg NO_OFFLOAD "" "")
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH file)
    if(arg_NO_OFFLOAD)
      set_property(GLOBAL APPEND PROPERTY ompsplit_plain_sources "${file}")
    else()
      set_property(GLOBAL APPEND PROPERTY ompsplit_suite_sources "${file}")
    endif()
  endforeach()
endfunction()

# ompsplit_compile_error_test(<name> SOURCE <file> DEFINE <macro> MATCH <regex>)
# Passes if the file does not compile with the macro defined, and the message matches.
function(ompsplit_compile_error_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SOURCE;DEFINE;MATCH" "")
  cmake_path(ABSOLUTE_PATH arg_SOURCE)
  add_test(NAME ${name} COMMAND ${syntax_check} -D${arg_DEFINE} "${arg_SOURCE}")
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "error: .*(${arg_MATCH})")
endfunction()

# ompsplit_python_test(<name> <script> [<argument>...])
# The script can import tests/cmake/scratch.py, which builds projects with this compiler.
function(ompsplit_python_test name script)
  cmake_path(ABSOLUTE_PATH script)
  add_test(NAME ${name} COMMAND python3 -B "${script}" ${ARGN})
  set_property(TEST ${name} PROPERTY ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cmake"
               "TEST_CXX=${CMAKE_CXX_COMPILER}" "TEST_CXX_ARGS=${CMAKE_CXX_COMPILER_ARG1}"
               "CXXFLAGS=${CMAKE_CXX_FLAGS}" "OMPSPLIT_TOOLCHAIN=${OMPSPLIT_TOOLCHAIN}")
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
foreach(folder IN LISTS folders)
  add_subdirectory("${folder}")
endforeach()

include(cmake/suite.cmake)
