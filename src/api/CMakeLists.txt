gpuward_library(api SOURCES client.cc health_shapes.cc shapes.cc usage_shapes.cc USES model net)

gpuward_test(api shapes_test.cc)
