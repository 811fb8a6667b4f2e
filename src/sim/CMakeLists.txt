# The built-in scenarios become string literals.
file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scenarios})
set(rows "")
foreach(path IN LISTS scenarios)
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} text)
  string(APPEND rows "{\"${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/scenarios.inc CONTENT "${rows}" @ONLY)

gpuward_library(sim_cards
  SOURCES contexts.cc state.cc work_speeds.cc drm/amd.cc drm/card.cc drm/clients.cc drm/controls.cc
          drm/gpu_metrics.cc drm/intel.cc drm/tree.cc
  USES nvml uapi fmt::fmt ${CMAKE_DL_LIBS})
gpuward_library(sim SOURCES call_costs.cc control.cc device_files.cc directory.cc finding_faults.cc
                            kernel_log.cc ports.cc readings.cc scenario.cc tree_writer.cc values.cc
                            work_fault_options.cc xid.cc
                USES host sim_cards)
target_include_directories(sim PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
gpuward_program(gpuward-sim SOURCES main.cc USES sim config command_parser)

# The stand-in for NVML, twice: whole, and without the functions that driver 450 did not have.
add_library(sim_nvml OBJECT nvidia/controls.cc nvidia/entry.cc nvidia/gpm.cc nvidia/identity.cc
                            nvidia/links.cc nvidia/processes.cc nvidia/properties.cc
                            nvidia/sensors.cc nvidia/wear.cc)
foreach(variant current r450)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/nvidia/${variant}.map)
  add_library(nvml_${variant} SHARED $<TARGET_OBJECTS:sim_nvml>)
  target_link_options(nvml_${variant} PRIVATE LINKER:--version-script=${exports})
  target_link_libraries(nvml_${variant} PRIVATE sim_cards)
  set_target_properties(nvml_${variant} PROPERTIES
    OUTPUT_NAME nvidia-ml SUFFIX .so.1 LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuward/sim/${variant})
  install(TARGETS nvml_${variant} DESTINATION lib/gpuward/sim/${variant})
  add_dependencies(gpuward-sim nvml_${variant})
endforeach()

# The stand-in for libcuda. Its kernels are optimized in every build, because tests run them often.
gpuward_library(sim_kernels SOURCES cuda/host_kernels.cc cuda/host_kernels_test.cc)
target_compile_options(sim_kernels PRIVATE -O2 -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
add_library(sim_cuda OBJECT cuda/copies.cc cuda/device_memory.cc cuda/devices.cc cuda/entry.cc
                            cuda/launches.cc cuda/ptx_module.cc cuda/visible_devices.cc)
target_link_libraries(sim_cuda PUBLIC sim_cards sim_kernels)
gpuward_test(sim_cuda cuda/entry_test.cc)
if(GPUWARD_TESTS)
  target_link_libraries(sim_kernels_test PRIVATE kernels)
  target_link_libraries(sim_cuda_test PRIVATE sim)
endif()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/cuda/exports.map)
add_library(cuda_stand_in SHARED)
target_link_options(cuda_stand_in PRIVATE LINKER:--version-script=${exports})
target_link_libraries(cuda_stand_in PRIVATE sim_cuda)
set_target_properties(cuda_stand_in PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuward/sim)
install(TARGETS cuda_stand_in DESTINATION lib/gpuward/sim)
add_dependencies(gpuward-sim cuda_stand_in)

# The stand-ins for the kernel, and for the driver that a real Level Zero loader loads.
add_library(gpuward-kernel MODULE drm/kernel.cc)
add_library(ze_gpuward MODULE level_zero/components.cc level_zero/empty_tables.cc
                              level_zero/sysman.cc)
target_include_directories(ze_gpuward SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR})
# The stand-in for the OpenCL loader.
add_library(gpuward-opencl MODULE opencl/cpu_runtime.cc opencl/devices.cc opencl/work.cc)
target_include_directories(gpuward-opencl SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
foreach(stand_in gpuward-kernel gpuward-opencl ze_gpuward)
  target_link_libraries(${stand_in} PRIVATE sim_cards)
  set_target_properties(${stand_in} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuward/sim)
  install(TARGETS ${stand_in} DESTINATION lib/gpuward/sim)
  add_dependencies(gpuward-sim ${stand_in})
endforeach()

gpuward_test(sim scenario_test.cc)
