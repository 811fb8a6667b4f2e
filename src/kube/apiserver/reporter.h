// Keeps the node's labels and its condition as they should be, and posts its events. It blocks, and
// is for one thread at a time.
#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/text/strings.h"
#include "kube/apiserver/client.h"
#include "kube/plan.h"

namespace gpuward::kube {

class Reporter {
 public:
  static constexpr std::size_t kMaxWaitingEvents = 100;

  Reporter(std::string kubeconfig, std::string_view node_name)
      : api_(std::move(kubeconfig)), node_name_(Lower(node_name)) {}

  /// Call it often: it writes only what is due, and backs off after a failure. Gives what went
  /// wrong at the last try, or nothing.
  std::string Sync(const NodeReport& report, std::vector<NodeEvent> events);

 private:
  /// The node and its events are tried apart, so that a refusal of one does not delay the other.
  struct Retries {
    void Note(const Result<>& outcome);

    std::chrono::nanoseconds due{};  // Since boot.
    Backoff backoff{std::chrono::seconds(60)};
    std::string trouble = {};
  };

  bool IsDue(const NodeReport& report) const;
  Result<> Write(const NodeReport& report);
  Result<> LookAtNode();
  Result<> WriteLabels(const Labels& labels);
  Result<> WriteCondition(const Condition& condition);
  Result<> PostEvents();

  ApiClient api_;
  std::string node_name_;
  std::deque<NodeEvent> events_;
  std::optional<NodeReport> written_;
  NodeReport tried_;
  std::string uid_;
  // As the node's condition has them. Empty if it has none.
  std::string status_;
  std::string since_;

  std::chrono::nanoseconds rewrite_at_{};  // Since boot.
  Retries node_retries_;
  Retries event_retries_;
  std::string trouble_;
};

}  // namespace gpuward::kube
