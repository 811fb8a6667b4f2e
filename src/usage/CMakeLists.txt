gpuward_library(usage SOURCES . USES model)
