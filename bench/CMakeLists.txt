add_executable(swarm EXCLUDE_FROM_ALL swarm.cc fake_records.cc)
target_link_libraries(swarm PRIVATE agent fleet_client)

add_executable(seed_records EXCLUDE_FROM_ALL seed_records.cc fake_records.cc)
target_link_libraries(seed_records PRIVATE server)

add_executable(reader EXCLUDE_FROM_ALL reader.cc)
target_include_directories(reader PRIVATE ${PROJECT_SOURCE_DIR}/src/library/include)
target_link_libraries(reader PRIVATE libgpuward)
