# Each way of using the library from outside the checkout builds and runs a sum.
ompsplit_buildable(archs virtual)
list(JOIN archs "," archs)
foreach(way find_package cpack fetch_content add_subdirectory compiler_command)
  ompsplit_python_test(package-${way} test_package.py Package.test_${way})
  set_property(TEST package-${way} APPEND PROPERTY ENVIRONMENT TEST_ARCHS=${archs})
endforeach()

# A user without CMake passes the flags that this compiler needs for OpenMP.
set(flags "${ompsplit_openmp} ${ompsplit_openmp_link}")
if(ompsplit_any_arch)
  _ompsplit_ask(host -print-target-triple)
  _ompsplit_ask(resources -print-resource-dir)
  _ompsplit_append(flags -fopenmp-targets=${host} "-Wl,-rpath,${resources}/../..")
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  _ompsplit_append(flags -foffload=disable)
endif()
set_property(TEST package-compiler_command APPEND PROPERTY ENVIRONMENT "TEST_FLAGS=${flags}")
