gpuward_library(server SOURCES .
  PRECOMPILE server/nodes/connections.h server/records/fleet_store.h server/replicas/relay.h
  USES config store postgres api export notify tls)
gpuward_program(gpuward-server SOURCES main.cc USES server command_parser)
