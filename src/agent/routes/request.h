// What the agent's route handlers receive. It is for use on the agent's event loop only.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "agent/control/controller.h"
#include "agent/diag/diag_runs.h"
#include "agent/jobs/measured_blocks.h"
#include "agent/jobs/process_table.h"
#include "agent/node_records.h"
#include "agent/routes/caller_access.h"
#include "agent/sampling/fast_sampling.h"
#include "api/request_parameters.h"
#include "config/config.h"
#include "export/metrics_page.h"
#include "net/http/message.h"
#include "wire/records/records.h"

namespace gpuward::agent {

class NodeDrain;

/// The parts of the agent that handlers use. `node` and `metrics` are valid only until the handler
/// returns. The other references are valid for as long as the agent runs.
struct RouteContext {
  const config::Config& config;
  config::Privacy privacy;
  const Node& node;
  bool first_round_done;
  exporter::MetricsPage& metrics;
  Sampler& sampler;
  FastSampling& fast_sampling;
  ProcessTable& processes;
  NodeRecords& node_records;
  Controller& controller;
  DiagRuns& diag_runs;
  MeasuredBlocks& measured_blocks;
  std::function<void()> exit_soon;  ///< Ends an on-demand agent after the response has been sent.
  std::function<void()> reload_enrolment;
  NodeDrain& drain;
};

/// The GPUs that a query about the past selects, both those that the node still has and those that
/// have left it.
struct PastGpus {
  std::vector<Selector> selectors;  ///< Apply these to the node to get the present GPUs.
  std::vector<Gpu> absent;          ///< The selected GPUs that have left the node.
};

/// A request that has been matched to one of the agent's routes. It is valid only until the handler
/// returns.
struct AgentRequest {
  /// Returns the node with only the GPUs that the parameter `gpu` selects, and with only the
  /// processes that the caller may see.
  Result<Node> SelectedNode() const;
  /// Reads the parameter `gpu`, which here may also name GPUs that have left the node.
  Result<PastGpus> SelectPastGpus() const;
  /// Returns the UUID of each present or past GPU that `gpu` selects, wholly or through a
  /// partition. The list is empty if the parameter is absent.
  Result<std::vector<std::string>> SelectedUuids() const;

  /// Fails unless the caller is root or the agent's own user.
  Result<> RequirePrivilegedCaller() const;
  /// Fails unless the caller may see all users' records, or is a known user who may see their own.
  /// `records` names what was asked for, such as "jobs".
  Result<> RequireKnownCaller(std::string_view records) const;
  /// Fails on an on-demand agent, which stores nothing. With "jobs need" as `message_start`, the
  /// error's message is "jobs need a running agent".
  Result<> RequirePermanentAgent(std::string_view message_start) const;

  /// Returns a deferred response, which `work` computes on the history store's thread.
  Result<net::HttpResponse> RespondFromStore(
      std::function<net::HttpResponse(HistoryStore&)> work) const;

  const net::HttpRequest& http;
  const RouteContext& context;
  api::RequestParameters parameters;
  CallerAccess access;
};

/// Returns the error that refuses a request because too much work is already queued for the history
/// store or for the audit log.
Failure DiskIsBusy();

/// Returns the error response to a query that found nothing because the history store could not be
/// read. An empty list would wrongly say that no records exist. With "jobs" as `record_kind`, the
/// message is "the stored jobs cannot be read: CAUSE".
net::HttpResponse UnreadableStore(std::string_view record_kind, std::string_view cause);

/// Runs `work` on the history store's thread, and then sends its result through `responder`.
void ReplyFromStore(StoreWorker& store_worker, std::shared_ptr<net::Responder> responder,
                    std::function<net::HttpResponse(HistoryStore&)> work);

}  // namespace gpuward::agent
