gpuward_program(gpuward-torque SOURCES torque/gpu_status.cc torque/main.cc torque/pbsnodes.cc
                torque/qgpu.cc USES config fleet_client)

# The fronts go by the names of what they stand in for, in a folder that is on nobody's path.
set(fronts ${PROJECT_BINARY_DIR}/lib/gpuward/compat)
file(MAKE_DIRECTORY ${fronts})
foreach(name pbsnodes qgpumode qgpureset)
  file(CREATE_LINK ../../../bin/gpuward-torque ${fronts}/${name} SYMBOLIC)
  install(FILES ${fronts}/${name} DESTINATION lib/gpuward/compat)
endforeach()
