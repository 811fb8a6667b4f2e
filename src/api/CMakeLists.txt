gpuward_library(api SOURCES client.cc shapes.cc USES model net)

gpuward_test(api shapes_test.cc)
