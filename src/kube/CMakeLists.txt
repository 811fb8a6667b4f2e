gpuward_library(kube
  SOURCES agent_feed.cc claims_file.cc daemon.cc draft.cc holdings.cc planner.cc settings.cc
          gpu_operator.cc startup.cc status.cc steadier.cc
          apiserver/access.cc apiserver/client.cc apiserver/json.cc apiserver/outbox.cc
          apiserver/reporter.cc apiserver/watch.cc
          cdi/hook_installer.cc cdi/specs.cc
          dra/book.cc dra/claim.cc dra/description.cc dra/driver.cc dra/preparer.cc
          dra/publisher.cc
          grpc/client.cc grpc/server.cc grpc/session.cc
          host/driver_files.cc host/grants.cc host/host.cc host/kit.cc
          offer/allotment.cc offer/labels.cc offer/offer.cc offer/preference.cc offer/tenure.cc
          offer/tidings.cc offer/unit.cc
          plugin/endpoint.cc plugin/kubelet.cc plugin/rivals.cc plugin/service.cc plugin/wire.cc
          volcano/annotations.cc volcano/cluster.cc volcano/config_copies.cc volcano/desk.cc
          volcano/hook.cc volcano/ledger.cc volcano/listed_ids.cc volcano/matcher.cc
          volcano/offering.cc volcano/pod.cc volcano/takeover.cc volcano/vgpu_planner.cc
  PRECOMPILE base/file.h kube/offer/offer.h
  USES config api tls)
target_link_libraries(kube PRIVATE Boost::headers ${NGHTTP2})
target_include_directories(kube SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
gpuward_program(gpuward-kube SOURCES main.cc USES kube command_parser)

gpuward_program(gpuward-cdi-hook
  SOURCES apiserver/json.cc cdi/hook/cuda_compat.cc cdi/hook/ld_cache.cc cdi/hook/main.cc
  USES Boost::headers)
add_dependencies(gpuward-kube gpuward-cdi-hook)
if(GPUWARD_LEAN AND NOT GPUWARD_PORTABLE)
  # The hook runs on the host, which has none of the image's libraries. So it is static, and takes
  # base's archive without the shared libraries of fmt and spdlog.
  target_sources(gpuward-cdi-hook PRIVATE ${PROJECT_SOURCE_DIR}/cmake/portable/fmt.cc)
  target_link_libraries(gpuward-cdi-hook PRIVATE $<TARGET_FILE:base> ${YAML_CPP})
  target_link_options(gpuward-cdi-hook PRIVATE -static-pie)
  add_dependencies(gpuward-cdi-hook base)
else()
  target_link_libraries(gpuward-cdi-hook PRIVATE base)
endif()

gpuward_test(kube offer/allotment_test.cc offer/preference_test.cc steadier_test.cc
  apiserver/json_test.cc dra/description_test.cc plugin/wire_test.cc
  volcano/annotations_test.cc volcano/pod_test.cc)
