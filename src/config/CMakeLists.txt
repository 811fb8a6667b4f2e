gpuward_library(config
  SOURCES config.cc config_file.cc control_section.cc counters_file.cc directories.cc
          fleet_access.cc health_section.cc options.cc orders.cc
  USES base model)

gpuward_test(config config_test.cc counters_file_test.cc)
