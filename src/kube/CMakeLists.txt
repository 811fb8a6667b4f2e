gpuward_library(kube
  SOURCES agent_feed.cc claims_file.cc daemon.cc draft.cc planner.cc settings.cc startup.cc status.cc
          steadier.cc
          apiserver/access.cc apiserver/client.cc apiserver/reporter.cc
          cdi/specs.cc
          grpc/client.cc grpc/server.cc grpc/session.cc
          host/grants.cc host/host.cc host/kit.cc
          offer/allotment.cc offer/labels.cc offer/offer.cc offer/preference.cc offer/tenure.cc
          offer/tidings.cc offer/unit.cc
          plugin/endpoint.cc plugin/kubelet.cc plugin/rivals.cc plugin/service.cc plugin/wire.cc
  USES config api tls)
target_link_libraries(kube PRIVATE ${NGHTTP2})
target_include_directories(kube SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
gpuward_program(gpuward-kube SOURCES main.cc USES kube CLI11::CLI11)

gpuward_test(kube offer/allotment_test.cc offer/preference_test.cc steadier_test.cc)
