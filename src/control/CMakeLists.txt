gpuward_library(control SOURCES . USES usage)
