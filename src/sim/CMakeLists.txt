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

gpuward_library(sim SOURCES control.cc directory.cc scenario.cc state.cc values.cc USES base nvml)
target_include_directories(sim PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
gpuward_program(gpuward-sim SOURCES main.cc USES sim CLI11::CLI11)

# The stand-in for NVML, twice: whole, and without the functions that driver 450 did not have.
add_library(sim_nvml OBJECT nvidia/entry.cc nvidia/gpm.cc nvidia/identity.cc nvidia/processes.cc
                            nvidia/sensors.cc state.cc)
foreach(variant current r450)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/nvidia/${variant}.map)
  add_library(nvml_${variant} SHARED $<TARGET_OBJECTS:sim_nvml>)
  target_link_options(nvml_${variant} PRIVATE LINKER:--version-script=${exports})
  target_link_libraries(nvml_${variant} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(nvml_${variant} PROPERTIES
    OUTPUT_NAME nvidia-ml SUFFIX .so.1 LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuward/sim/${variant})
  install(TARGETS nvml_${variant} DESTINATION lib/gpuward/sim/${variant})
  add_dependencies(gpuward-sim nvml_${variant})
endforeach()

gpuward_test(sim scenario_test.cc)
