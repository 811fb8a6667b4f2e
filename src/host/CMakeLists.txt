gpuward_library(host SOURCES . USES base)
