// Tells the agent whether the node is drained and still has pods, and sets or lifts gpuward's own
// cordon and taint as the agent asks. Use it on the event loop only.
#pragma once

#include <memory>
#include <string>

#include "kube/apiserver/watched_node.h"
#include "kube/plugin/pod_listing.h"
#include "net/background_queue.h"

namespace gpuward::kube {

class DrainReconciler {
 public:
  DrainReconciler(net::EventLoop& loop, NodeWatch node, const std::string& kubeconfig,
                  const std::string& node_name, const std::string& runtime_dir);

  void OnPodsListed(std::shared_ptr<const PodListing> pods) { pods_ = std::move(pods); }

  /// Returns why the API server has refused the last change, or an empty string.
  const std::string& Problem() const { return problem_; }

 private:
  class Steps;

  void Tick();

  std::shared_ptr<Steps> steps_;  // Only the thread of `requests_` uses it.
  std::shared_ptr<const PodListing> pods_ = std::make_shared<PodListing>();
  std::string problem_;
  net::BackgroundQueue requests_;
  net::Timer tick_;
};

}  // namespace gpuward::kube
