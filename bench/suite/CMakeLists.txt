# ompsplit-bench, with its CUDA peers where there is a CUDA 13 toolkit.
option(OMPSPLIT_BENCH_CUDA "Build the CUDA peers, if there is a toolkit" ON)

find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  message(STATUS "ompsplit-bench is left out: it needs Google Benchmark.")
  return()
endif()

add_library(ompsplit-bench-harness OBJECT main.cpp data.cpp)
target_compile_options(ompsplit-bench-harness PRIVATE -O2 ${ompsplit_no_offload})
target_include_directories(ompsplit-bench-harness PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(ompsplit-bench-harness PUBLIC benchmark::benchmark ompsplit::ompsplit)

ompsplit_program(ompsplit-bench SOURCES split.cpp openmp.cpp)
target_link_libraries(ompsplit-bench PRIVATE ompsplit-bench-harness)
# Clang warns of each `simd` loop that it cannot vectorise.
set_property(SOURCE openmp.cpp PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

# The report compares its start-up and build times with those of the dot example.
ompsplit_program(ompsplit-bench-plain-dot SOURCES plain_dot.cpp)
add_dependencies(ompsplit-bench ompsplit-bench-plain-dot dot)

set(compiler "${CMAKE_CXX_COMPILER} (${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION})")
get_target_property(options ompsplit-bench COMPILE_OPTIONS)
string(REGEX MATCHALL "[ ;:](-[Ofm]|-X|--offload)[^ ;>]*" options "${options}")
list(TRANSFORM options REPLACE "^[ :]" "")
list(FILTER options INCLUDE REGEX .)
string(JOIN " " flags ${CMAKE_CXX_FLAGS} ${options})
configure_file(build_flags.hpp.in build_flags.hpp @ONLY)

if(OMPSPLIT_BENCH_CUDA)
  find_package(CUDAToolkit 13 QUIET)
endif()
if(OMPSPLIT_BENCH_CUDA AND CUDAToolkit_FOUND)
  # A custom command, since enabling CMake's CUDA language would slow every configure.
  get_target_property(archs ompsplit-bench OMPSPLIT_IMAGES)
  list(FILTER archs INCLUDE REGEX "^sm_")
  list(TRANSFORM archs REPLACE "^sm_(.*)" "-gencode=arch=compute_\\1,code=sm_\\1")
  add_custom_command(OUTPUT cuda.o DEPENDS cuda.cu DEPFILE cuda.d VERBATIM
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++20 -O3 -fmad=false ${archs} -MD -MF cuda.d
            -c "${CMAKE_CURRENT_SOURCE_DIR}/cuda.cu" -o cuda.o)
  target_sources(ompsplit-bench PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/cuda.o")
  target_link_libraries(ompsplit-bench PRIVATE CUDA::cudart_static)
  target_compile_definitions(ompsplit-bench-harness PRIVATE OMPSPLIT_BENCH_CUDA)
endif()
