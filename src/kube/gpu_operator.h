// Asks the agent to close NVIDIA's driver while NVIDIA's GPU Operator upgrades the driver or
// changes MIG mode. The Operator announces these operations in the node's labels, and stops its own
// components through the same labels. Use these types on the event loop only.
#pragma once

#include <optional>
#include <string>

#include "kube/apiserver/watched_node.h"
#include "net/background_queue.h"

namespace gpuward::kube {

/// Watches the node's labels, and tells the agent when a pause starts and ends.
class GpuOperatorWatch {
 public:
  GpuOperatorWatch(net::EventLoop& loop, NodeWatch node, const std::string& runtime_dir);

  /// Returns why the labels cannot be watched or the agent cannot be told, or an empty string.
  std::string Problem() const;

 private:
  void TellAgent();

  NodeWatch node_;
  std::string agent_socket_;
  std::string label_;  // It is empty while there is no pause.
  // The time since boot at which to tell the agent again, if that is needed.
  std::optional<std::chrono::nanoseconds> due_ = std::chrono::nanoseconds();
  JitteredBackoff backoff_;
  std::string agent_problem_;
  net::BackgroundQueue agent_requests_;
  net::Timer tick_;
};

}  // namespace gpuward::kube
