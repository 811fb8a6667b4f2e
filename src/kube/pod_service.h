// Answers the agent's requests about pods, which api/pod_requests.h describes. Call all methods on
// the event loop.
#pragma once

#include <memory>
#include <string>

#include "kube/apiserver/pod_actions.h"
#include "net/background_queue.h"
#include "net/http/message.h"

namespace gpuward::kube {

class PodService {
 public:
  PodService(net::EventLoop& loop, const std::string& kubeconfig, const std::string& node_name);

  /// Whether `Respond` is the one to answer. Such requests are taken only on the Unix socket.
  static bool Handles(const net::HttpRequest& request);
  net::HttpResponse Respond(const net::HttpRequest& request);

  /// While shares are enforced by eviction, this checks now and then that the API server would
  /// allow an eviction. It can be called often.
  void CheckRights(bool enforces_shares);

  /// Returns why shares cannot be enforced, or an empty string.
  const std::string& Problem() const { return problem_; }

 private:
  Result<net::HttpResponse> Accept(const net::HttpRequest& request);

  std::shared_ptr<PodActions> actions_;  // Only the queue's thread uses it.
  net::BackgroundQueue requests_;
  std::chrono::nanoseconds check_due_{};  // The time counts from boot.
  std::string problem_;
};

}  // namespace gpuward::kube
