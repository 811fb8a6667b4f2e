cmake_minimum_required(VERSION 3.25)
project(gpuward VERSION 0.1.0 LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "GCC 12 and older miscompile aggregate temporaries in coroutines. "
                      "Build with clang 19: run scripts/build, or cmake --preset release.")
endif()

option(GPUWARD_TESTS "Build the tests" ON)
set(GPUWARD_PEERS "" CACHE PATH
    "Environment with the vendors' headers and clients. Enables the tests against them.")

include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)

if(GPUWARD_TESTS)
  add_subdirectory(tests/unit)
endif()

foreach(folder base host model usage control nvml cuda uapi kernels wire library config net store api
               export notify probe diag batch agent server kube cli compat sim)
  add_subdirectory(src/${folder})
endforeach()

add_custom_target(node DEPENDS gpuward gpuward-agent gpuward-diag gpuward-probe gpuward-sim gpuward-top)
add_custom_target(clients DEPENDS libgpuward nvidia-smi nvml_front gpuward-dcgmi)
add_custom_target(fleet DEPENDS gpuward-server gpuward-fleet gpuward-torque)
add_custom_target(threaded_programs DEPENDS node gpuward-fleet gpuward-kube gpuward-server)

add_subdirectory(bench)
add_subdirectory(deploy)

if(GPUWARD_TESTS)
  add_subdirectory(tests/diagnosis)
  add_subdirectory(tests/e2e)
  add_subdirectory(tests/fuzz)
endif()
