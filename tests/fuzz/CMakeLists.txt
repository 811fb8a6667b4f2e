# Of the large folders only the parsers and what they call are compiled: the rest would triple the
# time of a fuzzing build. The linker drops the functions that need more.
set(parsers
    agent/control/loans.cc agent/health/kernel_log.cc agent/usage/cgroup.cc agent/usage/pod_names.cc
    agent/metrics/dcgm_dialect.cc agent/metrics/exposition.cc agent/metrics/native.cc
    agent/metrics/owners.cc agent/metrics/xpum_dialect.cc
    api/arguments.cc api/client.cc api/commands.cc api/fleet_shapes.cc api/health_shapes.cc
    api/shapes.cc api/usage_shapes.cc
    cli/batch/drain.cc cli/batch/slurm_files.cc cli/batch/ticket.cc cli/fleet/nodes_file.cc
    cli/top/history.cc cli/top/history_document.cc
    compat/dcgmi/arguments.cc compat/dcgmi/diag.cc compat/dcgmi/discovery.cc compat/dcgmi/dmon.cc
    compat/dcgmi/entities.cc compat/dcgmi/fields.cc compat/dcgmi/findings.cc compat/dcgmi/group.cc
    compat/dcgmi/group_file.cc compat/dcgmi/health.cc compat/dcgmi/host.cc
    compat/dcgmi/job_report.cc compat/dcgmi/output.cc compat/dcgmi/stats.cc compat/dcgmi/tree.cc
    compat/roll.cc compat/smi/fields.cc compat/smi/options.cc compat/smi/text.cc
    compat/torque/arguments.cc
    kube/apiserver/access.cc kube/apiserver/json.cc kube/apiserver/watch.cc
    kube/cdi/hook/ld_cache.cc kube/dra/book.cc kube/dra/claim.cc kube/dra/description.cc
    kube/grpc/session.cc kube/offer/offer.cc kube/offer/tenure.cc kube/plugin/wire.cc
    kube/volcano/annotations.cc kube/volcano/ledger.cc kube/volcano/pod.cc
    net/http.cc net/http_client.cc net/link.cc net/tcp.cc
    probe/amd/controls.cc probe/amd/gpu_metrics.cc probe/amd/kfd_topology.cc probe/amd/ras.cc
    probe/amd/overdrive.cc
    probe/amd/kfd_processes.cc probe/amd/sensors.cc probe/driver.cc probe/drm/card.cc probe/drm/client_list.cc
    probe/drm/controls.cc probe/drm/fdinfo.cc probe/drm/hwmon.cc probe/drm/kernel.cc
    probe/drm/device.cc probe/drm/pci.cc probe/intel/controls.cc probe/intel/gts.cc
    probe/intel/pmu.cc probe/intel/sensors.cc probe/intel/tiles.cc probe/measure.cc)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(fuzzed STATIC EXCLUDE_FROM_ALL ${parsers})
target_link_libraries(fuzzed PUBLIC config library sim snapshot Boost::headers ${NGHTTP2})
target_include_directories(fuzzed SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
gpuward_precompile(fuzzed standard base/file.h model/node.h)
# clang-tidy would read each of them twice.
set_target_properties(fuzzed PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(gpuward-fuzz EXCLUDE_FROM_ALL
               api.cc base.cc cli.cc compat.cc config.cc kube.cc main.cc probe.cc snapshot.cc
               target.cc)
gpuward_precompile(gpuward-fuzz standard model/node.h)
target_link_libraries(gpuward-fuzz PRIVATE fuzzed)
target_link_options(gpuward-fuzz PRIVATE -fsanitize=fuzzer)

if(CMAKE_BUILD_TYPE STREQUAL Debug AND CMAKE_CXX_FLAGS_DEBUG MATCHES "sanitize=address")
  set_target_properties(gpuward-fuzz PROPERTIES EXCLUDE_FROM_ALL OFF)
  add_test(NAME fuzz.seeds COMMAND gpuward-fuzz --replay)
  set_tests_properties(fuzz.seeds PROPERTIES TIMEOUT 300)
endif()
