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

option(OMPSPLIT_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
if(OMPSPLIT_TESTS)
  enable_testing()
  include(cmake/programs.cmake)
  add_subdirectory(tests)
  add_subdirectory(examples)
  if(EXISTS "${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt")
    add_subdirectory(bench)
  endif()
endif()
