// The part of `gpuward kube` that runs on the event loop. It only answers requests, from the latest
// `NodePlan`. Planning, calls to kubelet and writes to the API server each have their own thread,
// so that none of them waits for another.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kube/apiserver/node_reporter.h"
#include "kube/dra/dra_plugin.h"
#include "kube/drain/drain_reconciler.h"
#include "kube/gpu_operator.h"
#include "kube/planning/node_planner.h"
#include "kube/plugin/plugin_server.h"
#include "kube/pod_service.h"
#include "kube/volcano/volcano_plugin.h"
#include "net/http/server.h"

namespace gpuward::kube {

class PluginDaemon {
 public:
  /// `has_api` says whether there are credentials for the API server. Without them, the node gets
  /// no labels, condition or events, and the pods' workloads are unknown.
  PluginDaemon(net::EventLoop& loop, const KubeArguments& arguments,
               std::unique_ptr<LiveConfig> live_config, const std::string& runtime_dir,
               bool has_api);

  /// Serves the status and the liveness and readiness probes on `listener`.
  void Serve(Fd listener);

 private:
  struct ServedResource {
    std::shared_ptr<DevicePluginServer> server;
    // When to close the socket of a resource that is no longer offered.
    std::optional<std::chrono::nanoseconds> closes_at = {};
  };

  void Tick();
  void ListPods();
  void MakePlan();
  void Adopt(std::shared_ptr<const NodePlan> plan);
  void Maintain();
  void Report();
  net::HttpResponse Respond(const net::HttpRequest& request);

  net::EventLoop& loop_;
  std::string node_name_;
  std::string kubelet_dir_;
  std::string pod_logs_;
  std::shared_ptr<NodePlanner> planner_;
  std::shared_ptr<NodeReporter> reporter_;
  std::optional<DrainReconciler> drain_;
  std::optional<PodService> pod_service_;
  std::optional<volcano::VolcanoPlugin> volcano_;
  std::optional<dra::DraPlugin> dra_;
  std::optional<GpuOperatorWatch> gpu_operator_;
  net::BackgroundQueue planning_;
  net::BackgroundQueue listing_;
  net::BackgroundQueue registering_;
  net::BackgroundQueue reporting_;

  std::shared_ptr<const PodListing> pods_;  // Null until kubelet has been asked.
  std::chrono::nanoseconds pods_due_{};
  std::shared_ptr<const NodePlan> plan_;
  std::map<std::string, ServedResource> served_;
  std::vector<NodeEvent> events_;
  std::string api_problem_;
  net::Timer tick_;
  std::vector<std::unique_ptr<net::HttpServer>> servers_;
};

}  // namespace gpuward::kube
