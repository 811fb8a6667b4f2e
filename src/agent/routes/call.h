// One request as a route sees it: its checked parameters, and what its caller may know.
#pragma once

#include <expected>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/control/controller.h"
#include "agent/jobs/process_table.h"
#include "agent/metrics/page.h"
#include "agent/recorder.h"
#include "agent/routes/viewer.h"
#include "agent/sampling/fast_sampling.h"
#include "api/arguments.h"
#include "config/config.h"
#include "net/http/message.h"
#include "wire/records/records.h"

namespace gpuward::agent {

/// `node` and `metrics` last until the route returns, and the rest as long as the agent.
struct RouteContext {
  const config::Config& config;
  config::Privacy privacy;
  const Node& node;
  bool first_round_done;
  MetricsPage& metrics;
  Sampler& sampler;
  FastSampling& fast_sampling;
  ProcessTable& processes;
  Recorder& recorder;
  Controller& controller;
  std::function<void()> leave;  ///< Ends an on-demand agent, once the response is out.
  std::function<void()> enrol;  ///< Has the agent look at its enrolment now.
};

using api::Refusal;
using api::RouteResult;

/// The cards that a query about the past means.
struct PastGpus {
  std::vector<Selector> selectors;
  std::vector<Gpu> absent;  ///< Those that the selectors name and the node no longer lists.
};

class Call : public api::Arguments {
 public:
  static RouteResult<Call> Parse(const net::Request& request, const RouteContext& context,
                                 std::string_view allowed);

  /// `gpu`, each of which names a GPU or a partition. Where it is left out, all.
  RouteResult<std::vector<Selector>> Selectors() const;
  /// Likewise, but they may name cards that have left the node.
  RouteResult<PastGpus> SelectorsOfPast() const;
  /// The UUIDs of the GPUs that those name, whole or in part. None where `gpu` is left out.
  RouteResult<std::vector<std::string>> NamedGpus() const;
  /// The node with only the GPUs that `gpu` names, and with the processes that the caller may see.
  RouteResult<Node> SelectedNode() const;

  /// Refuses on an agent that stores nothing.
  RouteResult<void> NeedRealAgent(std::string_view what) const;

  /// Answers with what `work` gives on the archive's thread.
  RouteResult<> FromStore(std::function<net::Response(HistoryStore&)> work) const;

  const net::Request& request;
  const RouteContext& context;
  Viewer viewer;

 private:
  RouteResult<std::vector<Selector>> SelectorsAmong(std::span<const Gpu> gpus) const;
};

/// For a query that has found nothing because it has failed. An empty list would say that there is
/// nothing to find.
net::Response UnreadableStore(std::string_view what, std::string_view why);

/// Answers an exchange with what `work` gives on the archive's thread.
void ReplyFromStore(StoreWorker& store_worker, std::shared_ptr<net::Exchange> exchange,
                    std::function<net::Response(HistoryStore&)> work);

}  // namespace gpuward::agent
