// The event loop of `gpuward kube`. It only answers, from the latest plan. Planning, asking kubelet
// and writing to the API server each have a thread, so that none of them waits for another.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kube/apiserver/reporter.h"
#include "kube/dra/driver.h"
#include "kube/gpu_operator.h"
#include "kube/planner.h"
#include "kube/plugin/endpoint.h"
#include "kube/volcano/desk.h"
#include "net/http/server.h"

namespace gpuward::kube {

class Daemon {
 public:
  /// Without `has_api`, the cluster gets no labels, condition or events.
  Daemon(net::EventLoop& loop, const Arguments& arguments, std::unique_ptr<Settings> settings,
         const std::string& runtime_dir, bool has_api);

  /// Serves the status and the probes there.
  void Serve(Fd listener);

 private:
  struct Served {
    std::shared_ptr<Endpoint> endpoint;
    std::optional<std::chrono::nanoseconds> ends_at = {};  // Once it is no longer offered.
  };

  void Tick();
  void ListPods();
  void MakePlan();
  void Adopt(std::shared_ptr<const Plan> plan);
  void Maintain();
  void Report();
  net::Response Respond(const net::Request& request) const;

  net::EventLoop& loop_;
  std::string node_name_;
  std::string kubelet_dir_;
  std::string pod_logs_;
  std::shared_ptr<Planner> planner_;
  std::shared_ptr<Reporter> reporter_;
  std::optional<volcano::Desk> volcano_;
  std::optional<dra::Driver> dra_;
  std::optional<GpuOperatorWatch> gpu_operator_;
  net::BackgroundQueue planning_;
  net::BackgroundQueue listing_;
  net::BackgroundQueue registering_;
  net::BackgroundQueue reporting_;

  std::shared_ptr<const PodListing> pods_;  // Null until kubelet has been asked.
  std::chrono::nanoseconds pods_due_{};
  std::shared_ptr<const Plan> plan_;
  std::map<std::string, Served> served_;
  std::vector<NodeEvent> events_;
  std::string api_trouble_;
  net::Timer tick_;
  std::vector<std::unique_ptr<net::HttpServer>> servers_;
};

}  // namespace gpuward::kube
