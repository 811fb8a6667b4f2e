gpuward_library(cli
  SOURCES config_check.cc doctor.cc events.cc explain.cc gpu_table.cc health.cc job.cc list.cc
          machine_checks.cc metric_reference.cc node_source.cc period.cc report.cc selection.cc
          setup_checks.cc siblings.cc stats.cc table.cc terminal.cc topology.cc units.cc watch.cc
          batch/devices.cc batch/drain.cc batch/gres.cc batch/slurm_files.cc batch/hooks.cc
          batch/ticket.cc batch/user_file.cc
          run/child.cc run/measurement.cc run/process_tree.cc run/run.cc
  USES snapshot config api)
gpuward_program(gpuward SOURCES main.cc USES cli CLI11::CLI11)

gpuward_test(cli batch/slurm_test.cc table_test.cc)
