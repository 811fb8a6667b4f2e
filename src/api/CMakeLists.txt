gpuward_library(api
  SOURCES arguments.cc client.cc commands.cc enrolment.cc fleet_shapes.cc health_shapes.cc shapes.cc
          usage_shapes.cc
  USES model net snapshot)
gpuward_library(fleet_client SOURCES fleet_client.cc USES api tls)

gpuward_test(api shapes_test.cc)
