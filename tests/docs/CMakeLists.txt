# Builds the manual's snippets as one program and runs it, and checks the manual's links.
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
ompsplit_python_test(docs-pages pages_test.py ${pages})

if(OMPSPLIT_EXAMPLES)
  list(FILTER pages EXCLUDE REGEX "/mpi\\.md$") # Its snippets need mpirun.
  add_custom_command(OUTPUT snippets.cpp DEPENDS snippets.py ${pages} VERBATIM
    COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/snippets.py" snippets.cpp ${pages})
  ompsplit_program(ompsplit-snippets SOURCES "${CMAKE_CURRENT_BINARY_DIR}/snippets.cpp" LEVEL O1)
  target_include_directories(ompsplit-snippets PRIVATE .)
  # Snippets name views after their data, index vectors with os::index and leave results unused.
  target_compile_options(ompsplit-snippets PRIVATE -UNDEBUG -Wno-shadow -Wno-sign-conversion -Wno-unused)
  ompsplit_silent_test(docs-snippets $<TARGET_FILE:ompsplit-snippets>)
  set_property(TEST docs-snippets PROPERTY ENVIRONMENT OMPSPLIT_DEVICES=${ompsplit_stand_ins})
endif()
