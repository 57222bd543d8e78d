ompsplit_host_test(core-tests SOURCES core_test.cpp SANITIZE)
