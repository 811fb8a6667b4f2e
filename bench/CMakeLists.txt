add_executable(swarm EXCLUDE_FROM_ALL swarm.cc)
target_link_libraries(swarm PRIVATE agent fleet_client)

add_executable(reader EXCLUDE_FROM_ALL reader.cc)
target_include_directories(reader PRIVATE ${PROJECT_SOURCE_DIR}/src/library/include)
target_link_libraries(reader PRIVATE libgpuward)
