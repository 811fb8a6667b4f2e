// Does the job of Volcano's vGPU device plugin: it answers kubelet's calls for vGPUs, and registers
// the GPUs with Volcano's scheduler. Use it on the event loop only. It runs its blocking work on
// other threads.
#pragma once

#include <memory>
#include <string>

#include "kube/offer/node_plan.h"
#include "kube/volcano/matcher.h"
#include "net/background_queue.h"
#include "net/grpc/server.h"

namespace gpuward::kube::volcano {

class VolcanoPlugin {
 public:
  VolcanoPlugin(net::EventLoop& loop, VgpuMatcher::Setup setup);

  /// Implements `DevicePluginServer::Delegate`.
  bool Answer(std::shared_ptr<const Offer> offer, std::string_view method, std::string_view request,
              grpc::ReplyCallback reply);

  /// Registers the node's GPUs with the scheduler, and renews the `kHandshake` annotation. Call it
  /// for each plan.
  void Adopt(const NodePlan& plan);

  /// Returns why the pods cannot be watched or a patch cannot be written, or an empty string.
  std::string Problem() const;

 private:
  std::string node_name_;
  std::shared_ptr<const ClusterCache> cluster_;
  std::shared_ptr<PatchQueue> patches_;
  std::shared_ptr<VgpuMatcher> matcher_;
  net::BackgroundQueue allocating_;
  net::BackgroundQueue checking_;
  std::optional<std::string> registered_;
  std::chrono::nanoseconds due_{};
};

}  // namespace gpuward::kube::volcano
