ompsplit_suite_sources(fault_test.cpp threads_test.cpp)
ompsplit_suite_sources(NO_OFFLOAD no_offload.cpp interposer.cpp)
