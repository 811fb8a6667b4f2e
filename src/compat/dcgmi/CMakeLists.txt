gpuward_program(gpuward-dcgmi
  SOURCES arguments.cc diag.cc discovery.cc dmon.cc entities.cc fields.cc findings.cc group.cc
          group_file.cc health.cc host.cc job_report.cc main.cc output.cc stats.cc tree.cc
  PRECOMPILE compat/dcgmi/entities.h compat/dcgmi/findings.h compat/dcgmi/output.h
  USES config api)

file(CREATE_LINK ../../../bin/gpuward-dcgmi ${fronts}/dcgmi SYMBOLIC)
install(FILES ${fronts}/dcgmi DESTINATION lib/gpuward/compat)
