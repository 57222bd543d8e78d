# What find_package(ompsplit) loads: the target ompsplit::ompsplit and ompsplit_offload().
if(CMAKE_VERSION VERSION_LESS 3.25)
  set(ompsplit_FOUND FALSE)
  set(ompsplit_NOT_FOUND_MESSAGE "ompsplit needs CMake 3.25 or later.")
  return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/ompsplit-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/ompsplit-offload.cmake")
