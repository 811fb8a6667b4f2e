gpuward_library(cli
  SOURCES capture.cc command_line.cc compat.cc config_check.cc control.cc doctor.cc events.cc
          explain.cc
          gpu_table.cc health.cc job.cc list.cc machine_checks.cc metric_reference.cc node_source.cc
          period.cc report.cc selection.cc setup_checks.cc stats.cc table.cc terminal.cc
          topology.cc units.cc watch.cc
          batch/devices.cc batch/drain.cc batch/gres.cc batch/slurm_files.cc batch/hooks.cc
          batch/ticket.cc batch/user_file.cc
          run/child.cc run/measurement.cc run/process_tree.cc run/run.cc run/trace.cc
  PRECOMPILE api/client.h cli/commands.h config/config.h snapshot/records.h
  USES snapshot config api library)
target_link_libraries(cli PRIVATE command_parser ${CMAKE_DL_LIBS})
gpuward_program(gpuward SOURCES main.cc USES cli)

gpuward_library(cli_fleet
  SOURCES fleet/fan_out.cc fleet/nodes.cc fleet/nodes_file.cc fleet/on_nodes.cc fleet/tokens.cc
  USES cli fleet_client)
gpuward_program(gpuward-fleet SOURCES fleet/main.cc USES cli_fleet)

add_subdirectory(top)

gpuward_test(cli batch/slurm_test.cc run/process_tree_test.cc run/trace_test.cc table_test.cc)
gpuward_test(cli_fleet fleet/fan_out_test.cc)
