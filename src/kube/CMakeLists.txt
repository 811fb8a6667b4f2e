gpuward_library(kube SOURCES . EXCEPT cdi/hook/
  PRECOMPILE base/system/file.h kube/offer/offer.h
  USES config api grpc https)
target_link_libraries(kube PRIVATE Boost::headers)
gpuward_program(gpuward-kube SOURCES main.cc USES kube command_parser)

gpuward_library(cdi_hook SOURCES cdi/hook apiserver/json.cc USES Boost::headers)
gpuward_program(gpuward-cdi-hook SOURCES cdi/hook/main.cc USES cdi_hook)
add_dependencies(gpuward-kube gpuward-cdi-hook)
if(GPUWARD_LEAN AND NOT GPUWARD_PORTABLE)
  # The hook runs on the host, which has none of the image's libraries. So it is static, and takes
  # base's archive without the shared libraries of fmt and spdlog.
  target_sources(gpuward-cdi-hook PRIVATE ${PROJECT_SOURCE_DIR}/cmake/portable/fmt.cc)
  target_link_libraries(gpuward-cdi-hook PRIVATE $<TARGET_FILE:base> ${UTF8PROC} ${YAML_CPP})
  target_link_options(gpuward-cdi-hook PRIVATE -static-pie)
  add_dependencies(gpuward-cdi-hook base)
else()
  target_link_libraries(gpuward-cdi-hook PRIVATE base)
endif()
