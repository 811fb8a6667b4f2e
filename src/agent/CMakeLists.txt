gpuward_library(agent SOURCES .
  PRECOMPILE base/system/file.h model/catalogue/catalogue.h control/command.h model/event.h model/node.h
  USES batch config store api export notify tls)
gpuward_program(gpuward-agent SOURCES main.cc USES agent command_parser)
