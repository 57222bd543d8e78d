add_subdirectory(info)
add_subdirectory(suite)
