gpuward_library(batch SOURCES .
  PRECOMPILE base/text/strings.h model/node.h
  USES api config)
