gpuward_library(kube
  SOURCES agent_feed.cc claims_file.cc daemon.cc draft.cc holdings.cc planner.cc settings.cc
          startup.cc status.cc steadier.cc
          apiserver/access.cc apiserver/client.cc apiserver/json.cc apiserver/outbox.cc
          apiserver/reporter.cc apiserver/watch.cc
          cdi/specs.cc
          dra/book.cc dra/claim.cc dra/description.cc dra/driver.cc dra/preparer.cc
          dra/publisher.cc
          grpc/client.cc grpc/server.cc grpc/session.cc
          host/grants.cc host/host.cc host/kit.cc
          offer/allotment.cc offer/labels.cc offer/offer.cc offer/preference.cc offer/tenure.cc
          offer/tidings.cc offer/unit.cc
          plugin/endpoint.cc plugin/kubelet.cc plugin/rivals.cc plugin/service.cc plugin/wire.cc
          volcano/annotations.cc volcano/cluster.cc volcano/desk.cc volcano/hook.cc
          volcano/ledger.cc volcano/matcher.cc volcano/offering.cc volcano/pod.cc
  PRECOMPILE base/file.h kube/offer/offer.h
  USES config api tls)
target_link_libraries(kube PRIVATE Boost::headers ${NGHTTP2})
target_include_directories(kube SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
gpuward_program(gpuward-kube SOURCES main.cc USES kube CLI11::CLI11)

gpuward_test(kube offer/allotment_test.cc offer/preference_test.cc steadier_test.cc
  apiserver/json_test.cc dra/description_test.cc plugin/wire_test.cc
  volcano/annotations_test.cc volcano/pod_test.cc)
