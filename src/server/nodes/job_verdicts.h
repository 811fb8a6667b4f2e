// Compares the parts of each job that runs on several nodes, and tells those nodes what it finds.
// The nodes record the diagnoses and raise the events, so a verdict reaches the server's records in
// the same way as everything else about a job. Each replica tells the nodes that are connected to
// it.
#pragma once

#include <map>
#include <span>

#include "net/background_queue.h"
#include "server/nodes/connections.h"

namespace gpuward::server {

/// Returns the verdicts for each node that has a part of such a job. Any thread may call it.
std::map<std::string, std::vector<JobVerdict>> JudgeJobs(
    std::span<const std::shared_ptr<const NodeEntry>> nodes, const ReplicaLiveness& liveness);

/// Use it on the event loop's thread only.
class JobVerdictFeed {
 public:
  /// The references must outlive the feed. It judges the jobs once in each `period`.
  JobVerdictFeed(net::EventLoop& loop, NodeRegistry& registry, NodeConnections& connections,
                 std::chrono::nanoseconds period);

 private:
  net::Coroutine Judge();

  NodeRegistry& registry_;
  NodeConnections& connections_;
  std::chrono::nanoseconds period_;
  net::BackgroundQueue background_;
  net::Timer timer_;
};

}  // namespace gpuward::server
