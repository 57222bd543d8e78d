ompsplit_suite_sources(pool_test.cpp)
