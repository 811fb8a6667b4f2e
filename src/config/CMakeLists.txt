gpuward_library(config
  SOURCES config.cc config_file.cc counters_file.cc directories.cc options.cc
  USES base model)

gpuward_test(config config_test.cc counters_file_test.cc)
