gpuward_library(dcgmi SOURCES .
  PRECOMPILE compat/dcgmi/entities.h model/catalogue/dcgm_health.h compat/dcgmi/output.h
  USES config api)
gpuward_program(gpuward-dcgmi SOURCES main.cc USES dcgmi)

file(CREATE_LINK ../../../bin/gpuward-dcgmi ${fronts}/dcgmi SYMBOLIC)
install(FILES ${fronts}/dcgmi DESTINATION lib/gpuward/compat)
