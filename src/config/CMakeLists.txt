gpuward_library(config
  SOURCES config.cc config_file.cc control_section.cc counters_file.cc dcgm_legacy_names.cc
          device_filter.cc directories.cc fleet_access.cc health_section.cc kube_section.cc
          last_good.cc nvidia_plugin_file.cc options.cc orders.cc pin_file.cc privacy.cc
          value_types.cc
          volcano_files.cc
  PRECOMPILE base/text.h config/config.h
  USES base model)

gpuward_test(config config_test.cc counters_file_test.cc device_filter_test.cc kube_section_test.cc)
