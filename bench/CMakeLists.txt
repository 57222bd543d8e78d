add_subdirectory(info)
