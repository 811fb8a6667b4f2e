gpuward_library(model SOURCES .
  USES base)
