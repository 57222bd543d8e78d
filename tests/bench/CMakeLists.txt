# Runs every benchmark at tiny sizes, and checks the report.
find_package(benchmark QUIET)
if(OMPSPLIT_EXAMPLES AND benchmark_FOUND)
  add_test(NAME bench-report COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/report_test.py")
  set_tests_properties(bench-report PROPERTIES TIMEOUT 300 ENVIRONMENT
    "OMPSPLIT_BENCH=$<TARGET_FILE:ompsplit-bench>;OMPSPLIT_DEVICES=${ompsplit_stand_ins}")
endif()
