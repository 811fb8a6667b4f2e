gpuward_library(probe
  SOURCES controls.cc driver.cc glances.cc gpu_reader.cc measure.cc server.cc
          amd/device.cc amd/driver.cc amd/gpu_metrics.cc amd/kfd_processes.cc amd/kfd_topology.cc
          amd/controls.cc amd/overdrive.cc amd/ras.cc amd/sensors.cc
          drm/card.cc drm/client_list.cc drm/clients.cc drm/device.cc drm/driver.cc drm/fdinfo.cc
          drm/controls.cc drm/holders.cc drm/hwmon.cc drm/kernel.cc drm/pci.cc drm/rest.cc
          intel/driver.cc intel/gts.cc intel/level_zero.cc intel/node.cc intel/pmu.cc
          intel/sensors.cc intel/sysman.cc intel/tiles.cc intel/utilization.cc intel/xe_link.cc
          intel/controls.cc nvidia/controls.cc nvidia/mig_controls.cc
          nvidia/activity.cc nvidia/device.cc nvidia/driver.cc nvidia/library.cc nvidia/mig.cc
          nvidia/processes.cc nvidia/sensors.cc nvidia/wiring.cc nvidia/xid_watch.cc
  PRECOMPILE base/file.h probe/driver.h probe/measure.h
  USES base snapshot nvml uapi ${CMAKE_DL_LIBS})
target_include_directories(probe SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR})
gpuward_program(gpuward-probe SOURCES main.cc USES probe)

gpuward_test(probe glances_test.cc gpu_reader_test.cc amd/gpu_metrics_test.cc
             amd/kfd_processes_test.cc amd/kfd_topology_test.cc
             drm/fdinfo_test.cc drm/holders_test.cc drm/rest_test.cc nvidia/traps_test.cc)
