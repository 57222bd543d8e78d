# Tests of discovery and of ompsplit-info. No GPU is needed: stand-in libraries present the cards.
ompsplit_suite_sources(machine_test.cpp)
if(NOT ompsplit_any_arch OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 22)
  ompsplit_host_test(device-tests SOURCES diagnosis_test.cpp SANITIZE)
  return() # The rest needs LLVM 22, and architectures of its own choosing.
endif()

set(folder "${CMAKE_CURRENT_BINARY_DIR}")
ompsplit_host_test(device-tests SOURCES diagnosis_test.cpp images_test.cpp SANITIZE)
target_include_directories(device-tests PRIVATE "${PROJECT_SOURCE_DIR}/bench/info")
target_compile_definitions(device-tests PRIVATE "IMAGE_FOLDER=\"${folder}\"")

# A shared library that holds nothing but images.
function(image_library name)
  add_library(images-${name} SHARED image.cpp)
  target_compile_options(images-${name} PRIVATE -O2)
  ompsplit_offload(images-${name} ${ARGN})
  add_dependencies(device-tests images-${name})
endfunction()
image_library(mixed ARCHS gfx803 gfx906 sm_90 virtual)
image_library(v4 ARCHS gfx803 gfx906 GFX803_CODE_OBJECT_V4)
image_library(generic ARCHS gfx9-generic gfx906:xnack+)

# standin(<name> <library> <function>...): the functions do nothing, and succeed.
function(standin name library)
  add_library(standin-${name} SHARED standin_${name}.cpp)
  set_target_properties(standin-${name} PROPERTIES OUTPUT_NAME ${library} SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY "${folder}/standins")
  target_link_libraries(standin-${name} PRIVATE ompsplit::ompsplit)
  list(TRANSFORM ARGN REPLACE ".+" "LINKER:--defsym=\\0=standin_success" OUTPUT_VARIABLE aliases)
  target_link_options(standin-${name} PRIVATE ${aliases})
endfunction()

standin(hsa hsa-runtime64
  hsa_signal_create hsa_signal_destroy hsa_signal_store_relaxed hsa_signal_store_screlease
  hsa_signal_wait_scacquire hsa_signal_load_scacquire hsa_signal_subtract_screlease
  hsa_queue_destroy hsa_queue_load_read_index_scacquire hsa_memory_copy hsa_executable_create
  hsa_executable_destroy hsa_executable_freeze hsa_executable_iterate_symbols
  hsa_executable_load_code_object hsa_code_object_deserialize hsa_code_object_destroy
  hsa_code_object_reader_destroy hsa_amd_memory_pool_free hsa_amd_agents_allow_access
  hsa_amd_memory_unlock hsa_amd_memory_fill hsa_amd_register_system_event_handler
  hsa_amd_signal_create)

find_path(OMPSPLIT_CUDA_HEADERS cuda_occupancy.h PATHS /usr/local/cuda/include)
if(OMPSPLIT_CUDA_HEADERS)
  standin(cuda cuda
    cuCtxGetDevice cuCtxEnablePeerAccess cuCtxGetLimit cuCtxSetLimit
    cuDeviceTotalMem cuMemAllocHost cuDeviceCanAccessPeer cuDevicePrimaryCtxRelease cuDevicePrimaryCtxGetState
    cuDevicePrimaryCtxSetFlags cuDriverGetVersion cuGetErrorString cuFuncGetAttribute
    cuFuncSetAttribute cuLaunchKernel cuLaunchHostFunc cuOccupancyMaxPotentialBlockSize
    cuMemAlloc cuMemAllocManaged cuMemAllocAsync cuMemFree cuMemFreeHost
    cuMemFreeAsync cuMemcpyDtoDAsync cuMemcpyDtoH cuMemcpyDtoHAsync cuMemcpyHtoD cuMemcpyHtoDAsync
    cuMemcpyPeerAsync cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async cuMemsetD2D8Async
    cuMemsetD2D16Async cuMemsetD2D32Async cuMemUnmap cuMemRelease cuMemAddressFree cuMemGetInfo
    cuMemAddressReserve cuMemMap cuMemCreate cuMemSetAccess cuMemGetAllocationGranularity
    cuMemFree_v2 cuMemGetInfo_v2 cuDevicePrimaryCtxRelease_v2
    cuDevicePrimaryCtxSetFlags_v2 cuModuleUnload cuStreamDestroy cuStreamSynchronize cuStreamQuery
    cuStreamAddCallback cuStreamWaitEvent cuEventRecord cuEventQuery cuEventSynchronize
    cuEventDestroy)
  target_include_directories(standin-cuda SYSTEM PRIVATE "${OMPSPLIT_CUDA_HEADERS}")
else()
  message(STATUS "The tests with a stand-in CUDA driver are left out: there are no CUDA headers.")
endif()

# It has no offload of its own, but uses this compiler's OpenMP runtime.
add_executable(discovery-probe probe.cpp)
target_link_libraries(discovery-probe PRIVATE ompsplit::ompsplit)
_ompsplit_ask(resources -print-resource-dir)
set_target_properties(discovery-probe PROPERTIES BUILD_RPATH "${resources}/../..")

add_library(images-basic SHARED basic_kernels.cpp)
target_link_libraries(images-basic PRIVATE ompsplit::ompsplit)
target_compile_options(images-basic PRIVATE -O3)
target_link_options(images-basic PRIVATE -O3)
ompsplit_offload(images-basic ARCHS gfx803 gfx906)

foreach(name discovery info registers)
  add_test(NAME ${name} COMMAND python3 -B -m unittest ${name}_test
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_property(TEST ${name} PROPERTY ENVIRONMENT "TEST_FOLDER=${folder}"
               "TEST_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endforeach()
