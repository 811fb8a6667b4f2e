gpuward_library(cli SOURCES . EXCEPT fleet/ top/
  PRECOMPILE api/client.h cli/commands/commands.h config/config.h wire/records/records.h
  USES config api library)
target_link_libraries(cli PRIVATE command_parser ${CMAKE_DL_LIBS})
gpuward_program(gpuward SOURCES main.cc USES cli)

gpuward_library(cli_fleet SOURCES fleet
  USES cli fleet_client)
gpuward_program(gpuward-fleet SOURCES fleet/main.cc USES cli_fleet)

add_subdirectory(top)
