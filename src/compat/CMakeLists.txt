gpuward_library(torque SOURCES torque USES config fleet_client)
gpuward_program(gpuward-torque SOURCES torque/main.cc USES torque)

# Each front has the name of the program that it replaces, so their folder is not on the PATH.
set(fronts ${PROJECT_BINARY_DIR}/lib/gpuward/compat)
file(MAKE_DIRECTORY ${fronts})
foreach(name pbsnodes qgpumode qgpureset)
  file(CREATE_LINK ../../../bin/gpuward-torque ${fronts}/${name} SYMBOLIC)
  install(FILES ${fronts}/${name} DESTINATION lib/gpuward/compat)
endforeach()

gpuward_library(device_listing SOURCES device_listing.cc interconnect.cc USES library)
target_compile_options(device_listing PRIVATE -fno-exceptions)

# The front compiles the few files that it needs, because their libraries use shared ones.
gpuward_library(smi
  SOURCES smi ../base/error.cc ../base/system/file.cc ../base/text/strings.cc
    ../base/text/unicode.cc ../host/sysfs.cc ../model/topology.cc
  USES device_listing fmt::fmt-header-only ${UTF8PROC})

# A static executable starts faster than a dynamic one, and runs in any container.
add_executable(nvidia-smi smi/main.cc)
target_link_libraries(nvidia-smi PRIVATE smi)
if(GPUWARD_LEAN AND NOT GPUWARD_PORTABLE)
  target_link_options(nvidia-smi PRIVATE -static-pie)
endif()
set_target_properties(nvidia-smi PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${fronts})

gpuward_find_sources(nvml nvml/abi_test.cc)
gpuward_plain_library(nvml_front EXPORTS nvml/exports.map USES device_listing SOURCES ${sources})
set_target_properties(nvml_front PROPERTIES
  OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${fronts})
install(TARGETS nvidia-smi nvml_front DESTINATION lib/gpuward/compat)

# btop tries this name first, and would otherwise find the driver's library.
file(CREATE_LINK libnvidia-ml.so.1 ${fronts}/libnvidia-ml.so SYMBOLIC)
install(FILES ${fronts}/libnvidia-ml.so DESTINATION lib/gpuward/compat)

if(GPUWARD_PEERS AND GPUWARD_TESTS)
  target_sources(nvml_test PRIVATE nvml/abi_test.cc)
endif()

add_subdirectory(dcgmi)
