gpuward_library(export SOURCES .
  PRECOMPILE model/catalogue/catalogue.h model/node.h
  USES model net)
