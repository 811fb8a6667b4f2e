gpuward_library(cli
  SOURCES config_check.cc doctor.cc explain.cc gpu_table.cc list.cc machine_checks.cc
          metric_reference.cc node_source.cc selection.cc setup_checks.cc siblings.cc table.cc
          terminal.cc topology.cc units.cc watch.cc
  USES snapshot config api)
gpuward_program(gpuward SOURCES main.cc USES cli CLI11::CLI11)

gpuward_test(cli table_test.cc)
