add_executable(swarm EXCLUDE_FROM_ALL swarm.cc)
target_link_libraries(swarm PRIVATE agent fleet_client)
