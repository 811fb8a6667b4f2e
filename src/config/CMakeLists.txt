gpuward_library(config SOURCES .
  PRECOMPILE base/text/strings.h config/config.h
  USES host control)
