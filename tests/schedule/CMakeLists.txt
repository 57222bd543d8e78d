ompsplit_host_test(ompsplit-tests-schedule SOURCES rules.cpp efficiency.cpp)
# The simulations take minutes without optimisation.
target_compile_options(ompsplit-tests-schedule PRIVATE -O2)
