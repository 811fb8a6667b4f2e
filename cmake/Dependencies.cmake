find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
find_program(FLATC flatc REQUIRED)
# The archive, where there is one: it saves each run of the CLI a shared library to load.
find_library(YAML_CPP NAMES libyaml-cpp.a yaml-cpp REQUIRED)

if(GPUWARD_TESTS)
  find_package(GTest REQUIRED)
  find_library(RAPIDCHECK rapidcheck REQUIRED)
endif()
