// The kubelet plugin for Dynamic Resource Allocation (DRA). It registers with kubelet, prepares
// claims and publishes the node's ResourceSlices. Use it on the event loop only. It runs its
// blocking work on other threads.
#pragma once

#include <memory>
#include <string>

#include "kube/dra/claim_preparer.h"
#include "kube/dra/slice_publisher.h"
#include "net/background_queue.h"
#include "net/grpc/server.h"

namespace gpuward::kube::dra {

class DraPlugin {
 public:
  DraPlugin(net::EventLoop& loop, const std::string& kubeconfig, const std::string& node_name,
            const std::string& kubelet_dir, std::shared_ptr<PreparedClaims> claims);

  /// Prepares claims from this offer, and publishes its devices. Call it for each plan that has an
  /// offer. Kubelet finds the socket by itself, also after kubelet restarts.
  void Adopt(std::shared_ptr<const Offer> offer);

  /// Returns why the plugin is not registered, or an empty string once kubelet has confirmed the
  /// registration.
  const std::string& WhyUnregistered() const { return why_unregistered_; }
  /// Returns why the ResourceSlices cannot be published, or an empty string.
  const std::string& Problem() const { return problem_; }

 private:
  void Answer(std::string_view method, std::string_view request, grpc::ReplyCallback reply);
  Result<std::string> AnswerRegistration(std::string_view method, std::string_view request);

  std::shared_ptr<ClaimPreparer> preparer_;
  std::shared_ptr<ResourceSlicePublisher> publisher_;
  net::BackgroundQueue preparing_;
  net::BackgroundQueue publishing_;
  grpc::RpcServer server_;
  std::string why_unregistered_ = "the DRA driver has not started yet";
  std::string problem_;
};

}  // namespace gpuward::kube::dra
