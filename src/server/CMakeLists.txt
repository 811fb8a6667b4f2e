gpuward_library(server
  SOURCES gate.cc host_check.cc hub.cc hub_admission.cc mirror.cc post_office.cc records.cc
          relay.cc roster.cc startup.cc
          routes/call.cc routes/commands.cc routes/fleet.cc routes/node.cc routes/openapi.cc
          routes/table.cc routes/terms.cc routes/tokens.cc
  PRECOMPILE server/hub.h server/records.h server/relay.h
  USES config store postgres api tls)
gpuward_program(gpuward-server SOURCES main.cc USES server command_parser)

gpuward_test(server host_check_test.cc records_test.cc)
