gpuward_library(dcgmi SOURCES .
  PRECOMPILE compat/dcgmi/entities.h compat/dcgmi/health_systems.h compat/dcgmi/output.h
  USES config api)
gpuward_program(gpuward-dcgmi SOURCES main.cc USES dcgmi)

file(CREATE_LINK ../../../bin/gpuward-dcgmi ${fronts}/dcgmi SYMBOLIC)
install(FILES ${fronts}/dcgmi DESTINATION lib/gpuward/compat)
