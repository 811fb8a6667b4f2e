// Keeps the node's labels and condition up to date in the API server, and posts the node's events.
// The calls block, and are for one thread at a time.
#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/text/strings.h"
#include "kube/apiserver/client.h"
#include "kube/offer/node_plan.h"

namespace gpuward::kube {

class NodeReporter {
 public:
  static constexpr std::size_t kMaxWaitingEvents = 100;

  NodeReporter(std::string kubeconfig, std::string_view node_name)
      : api_(std::move(kubeconfig)), node_name_(Lower(node_name)) {}

  /// Writes whatever is due, and backs off after a failure, so it can be called often. Returns the
  /// error of the last attempt, or an empty string.
  std::string Sync(const NodeReport& report, std::vector<NodeEvent> events);

 private:
  /// The retry state of one kind of write. Writes to the node and posts of events are retried
  /// separately, so that a refusal of one does not delay the other.
  struct Retries {
    void Record(const Result<>& outcome);

    std::chrono::nanoseconds due{};  // The time counts from boot.
    JitteredBackoff backoff{std::chrono::seconds(60)};
    std::string problem = {};
  };

  bool IsDue(const NodeReport& report) const;
  Result<> Write(const NodeReport& report);
  Result<> ReadNodeState();
  Result<> WriteLabels(const NodeLabels& labels);
  Result<> WriteCondition(const NodeCondition& condition);
  Result<> PostEvents();

  ApiServerClient api_;
  std::string node_name_;
  std::deque<NodeEvent> events_;
  std::optional<NodeReport> written_;
  NodeReport tried_;
  std::string uid_;
  // The status and the transition time of the node's condition. They are empty if the node has no
  // such condition.
  std::string status_;
  std::string since_;

  std::chrono::nanoseconds rewrite_at_{};  // The time counts from boot.
  Retries node_retries_;
  Retries event_retries_;
  std::string problem_;
};

}  // namespace gpuward::kube
