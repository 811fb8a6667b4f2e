gpuward_library(agent
  SOURCES agent.cc daemon.cc instance_lock.cc publisher.cc routes.cc startup.cc
          health/judge.cc
          metrics/dcgm_dialect.cc metrics/exposition.cc metrics/native.cc metrics/page.cc
          metrics/xpum_dialect.cc
          sampling/device_filter.cc sampling/inventory.cc sampling/machine.cc sampling/odometers.cc
          sampling/pin_file.cc
          sampling/probe_processes.cc sampling/sampler.cc sampling/supervisor.cc
          usage/process_table.cc
  USES snapshot config api)
gpuward_program(gpuward-agent SOURCES main.cc USES agent CLI11::CLI11)

gpuward_test(agent metrics/page_test.cc sampling/device_filter_test.cc sampling/odometers_test.cc
             sampling/supervisor_test.cc)
