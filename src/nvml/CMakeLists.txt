add_library(nvml INTERFACE)

if(GPUWARD_PEERS)
  find_path(NVML_INCLUDE_DIR nvml.h REQUIRED NO_DEFAULT_PATH
            PATHS ${GPUWARD_PEERS}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include
                  ${GPUWARD_PEERS}/targets/sbsa-linux/include)
  gpuward_test(nvml abi_test.cc)
  target_include_directories(nvml_test SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
endif()
