gpuward_library(probe
  SOURCES driver.cc gpu_reader.cc server.cc
          nvidia/activity.cc nvidia/device.cc nvidia/driver.cc nvidia/library.cc nvidia/mig.cc
          nvidia/processes.cc nvidia/sensors.cc nvidia/wiring.cc nvidia/xid_watch.cc
  USES base snapshot nvml ${CMAKE_DL_LIBS})
gpuward_program(gpuward-probe SOURCES main.cc USES probe)

gpuward_test(probe gpu_reader_test.cc nvidia/traps_test.cc)
