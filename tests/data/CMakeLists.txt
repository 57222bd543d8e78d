ompsplit_suite_sources(declaration_test.cpp model_test.cpp refusal_test.cpp)
