gpuward_library(config
  SOURCES config.cc config_file.cc counters_file.cc directories.cc health_section.cc options.cc
  USES base model)

gpuward_test(config config_test.cc counters_file_test.cc)
