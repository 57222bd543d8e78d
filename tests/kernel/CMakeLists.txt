ompsplit_buildable(archs ${OMPSPLIT_ARCHS})
add_library(ompsplit-tests-tripled SHARED scaled.cpp)
target_compile_definitions(ompsplit-tests-tripled PRIVATE FACTOR=3 SCALED_SUM=tripled_sum)
target_link_libraries(ompsplit-tests-tripled PRIVATE ompsplit::ompsplit)
ompsplit_offload(ompsplit-tests-tripled ARCHS ${archs})

ompsplit_program(ompsplit-tests-kernel SOURCES kernel_test.cpp scaled.cpp LEVEL O0)
target_link_libraries(ompsplit-tests-kernel PRIVATE ompsplit-test-main ompsplit-tests-tripled)
ompsplit_silent_test(kernel-tests $<TARGET_FILE:ompsplit-tests-kernel>)

if(CMAKE_CXX_COMPILER_ID MATCHES "Clang") # GCC's GPU images run the CPU's code.
  ompsplit_host_test(team-tests SOURCES team_test.cpp)
endif()
