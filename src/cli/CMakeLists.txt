gpuward_library(cli SOURCES . EXCEPT commands/fleet/ source/fleet/ top/
  PRECOMPILE cli/commands/commands.h config/config.h wire/records/records.h
  USES batch library)
target_link_libraries(cli PRIVATE command_parser ${CMAKE_DL_LIBS})
gpuward_optimize_parser(command_line.cc command_registry.cc help.cc repair_command_line.cc)
gpuward_program(gpuward SOURCES main.cc USES cli)

# This is a separate library so that `gpuward` links no TLS, which would slow its start.
gpuward_library(cli_fleet SOURCES commands/fleet source/fleet
  USES cli fleet_client webhook)
gpuward_program(gpuward-fleet SOURCES commands/fleet/main.cc USES cli_fleet otlp_sender)

# The commands' code runs once, and is in two programs of the container image, so its size matters
# more than its speed.
foreach(library cli cli_fleet)
  target_compile_options(${library} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()

add_subdirectory(top)
