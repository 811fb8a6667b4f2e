gpuward_library(probe SOURCES .
  PRECOMPILE base/system/file.h probe/driver.h probe/measure.h
  USES host wire nvml uapi ${CMAKE_DL_LIBS})
target_include_directories(probe SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR})
gpuward_program(gpuward-probe SOURCES main.cc USES probe)
