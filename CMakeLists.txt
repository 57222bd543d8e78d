# The header-only library; its tests, examples and benchmarks when it is the top-level project.
cmake_minimum_required(VERSION 3.25)
project(ompsplit VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "One OpenMP loop body on every GPU and the host at once")

include(GNUInstallDirs)
include(cmake/ompsplit-offload.cmake)

add_library(ompsplit INTERFACE)
add_library(ompsplit::ompsplit ALIAS ompsplit)
target_compile_features(ompsplit INTERFACE cxx_std_20)
target_include_directories(ompsplit INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(ompsplit INTERFACE ${CMAKE_DL_LIBS})
# Keeps kernels apart when several targets compile one source file (see kernel/name.hpp).
target_compile_definitions(ompsplit INTERFACE "OMPSPLIT_UNIT=$<MAKE_C_IDENTIFIER:$<TARGET_PROPERTY:NAME>>")
target_compile_options(ompsplit INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fopenmp>)
target_link_options(ompsplit INTERFACE -fopenmp)

option(OMPSPLIT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(OMPSPLIT_EXAMPLES "Build the examples, and with the tests the benchmarks" ${OMPSPLIT_TESTS})
option(OMPSPLIT_INSTALL "Install the headers and CMake files" ${PROJECT_IS_TOP_LEVEL})

if(OMPSPLIT_INSTALL)
  include(cmake/package.cmake)
endif()
if(OMPSPLIT_TESTS OR OMPSPLIT_EXAMPLES)
  enable_testing()
  include(cmake/programs.cmake)
endif()
if(OMPSPLIT_EXAMPLES)
  add_subdirectory(examples)
endif()
if(OMPSPLIT_TESTS)
  add_subdirectory(tests)
  if(OMPSPLIT_EXAMPLES AND EXISTS "${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt")
    add_subdirectory(bench)
  endif()
endif()
