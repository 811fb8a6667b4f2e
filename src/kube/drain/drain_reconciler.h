// Tells the agent whether the node is cordoned, and sets or lifts gpuward's own cordon as the agent
// asks. Use it on the event loop only.
#pragma once

#include <memory>
#include <string>

#include "kube/watched_node.h"
#include "net/background_queue.h"

namespace gpuward::kube {

class NodeCordon {
 public:
  NodeCordon(net::EventLoop& loop, NodeWatch node, const std::string& kubeconfig,
             const std::string& node_name, const std::string& runtime_dir);

  /// Returns why the API server has refused the last change, or an empty string.
  const std::string& Problem() const { return problem_; }

 private:
  class Reconciler;

  void Tick();

  std::shared_ptr<Reconciler> reconciler_;  // Only the thread of `requests_` uses it.
  std::string problem_;
  net::BackgroundQueue requests_;
  net::Timer tick_;
};

}  // namespace gpuward::kube
