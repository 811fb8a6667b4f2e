// The handlers that pass a query on to one node. The server decodes the node's answer and writes
// the document itself, so that a node cannot pose as another node. If the node cannot be reached, a
// query about its past is answered from the server's records.

#include "api/commands.h"
#include "api/diag_documents.h"
#include "api/gpu_documents.h"
#include "api/health_documents.h"
#include "api/process_documents.h"
#include "api/usage_documents.h"
#include "control/node_text.h"
#include "model/selector.h"
#include "server/routes/handlers.h"
#include "server/routes/stored_answers.h"
#include "wire/records/history_reply.h"
#include "wire/records/records.h"
#include "wire/snapshot/codec.h"

namespace gpuward::server::routes {
namespace {

Result<std::shared_ptr<const NodeEntry>> ConnectedNode(const ServerRequest& request) {
  std::shared_ptr<const NodeEntry> entry = TRY(request.NodeInPath());
  TRY(CheckConnected(request.View(*entry)));
  return entry;
}

/// Passes on a node's error with the node's code. The status is kept only for a fault of the
/// request or a timeout. Any other status would seem to be about the server, so it becomes 502.
net::HttpResponse ForwardProblem(const wire::NodeQueryResult& result) {
  const Error error = api::ErrorFromProblem({result.status, result.body.substr(0, 4096)});
  const bool keeps_status = result.status == 400 || result.status == 404 || result.status == 504;
  return api::ProblemResponse(keeps_status ? result.status : 502, EnumName(error.code),
                              error.message);
}

/// Decodes a node's snapshot, adds the GPUs that are only declared, and then applies the parameter
/// `gpu`. The caller must remove the processes that its client may not see.
Result<Node> ReadSnapshot(const ServerRequest& request, const NodeEntry& entry,
                          std::string_view bytes) {
  auto node = wire::Decode(bytes);
  if (!node) return Fail(ErrorCode::kBadAnswer, node.error().message);
  node->name = entry.name;
  node->agent = {.version = node->agent.version,
                 .store_error = node->agent.store_error,
                 .kernel_log_error = node->agent.kernel_log_error,
                 .pci_scan_error = node->agent.pci_scan_error};
  node->drain.by_operator = entry.spec.drain_reason.has_value();
  node->drain.operator_reason = entry.spec.drain_reason.value_or("");
  ConvertToLocalClock(*node, SinceBoot());
  for (int number = static_cast<int>(node->gpus.size());
       entry.spec.declared && number < entry.spec.declared->gpus; ++number) {
    Gpu& gpu = node->gpus.emplace_back(Gpu{.identity = {fmt::format("declared-{}", number)},
                                           .sample = {.readings = Readings(Missing::kError)}});
    AddReason(gpu, {"never_reported", std::string(kNeverReportedMessage),
                    std::string(kNeverReportedAction), entry.status.since, Health::kLost});
  }
  if (request.parameters.Text("gpu")) {
    const std::vector<Selector> selectors = TRY(request.parameters.Selectors(node->gpus));
    node->gpus = SelectGpus(std::move(node->gpus), selectors);
  }
  return *std::move(node);
}

AsyncResponse RespondFromSnapshot(const ServerRequest& request,
                                  std::function<Result<std::string>(const Node&)> json) {
  const auto entry = co_await Try(ConnectedNode(request));
  const wire::NodeQueryResult result =
      co_await request.services.relay.Ask(*entry, {.route = std::string(api::kSnapshotRoute)});
  if (result.status != 200) co_return ForwardProblem(result);
  Node node = co_await Try(ReadSnapshot(request, *entry, result.body));
  KeepProcessesOfUser(node, std::nullopt);
  if (request.encoded) co_return api::EncodedResponse(wire::Encode(node));
  co_return api::JsonResponse(co_await Try(json(node)));
}

/// Returns a query for `route` with those of the named parameters that the request has.
wire::NodeQuery QueryWith(const ServerRequest& request, std::string_view route,
                          std::initializer_list<std::string_view> names) {
  api::QueryParameters parameters;
  for (const std::string_view name : names) {
    if (std::optional<std::string> text = request.parameters.Text(name))
      parameters.emplace_back(name, *std::move(text));
  }
  return {.route = std::string(route), .parameters = api::QueryOf(parameters)};
}

/// Returns a node that has only what the heading of a document needs, and its GPUs' identities.
Node HeadingOf(const NodeEntry& entry) {
  Node node{.name = entry.name,
            .simulation = entry.status.summary.simulated ? "simulated" : "",
            .time = std::chrono::system_clock::now()};
  for (const GpuSummary& gpu : entry.status.summary.gpus) node.gpus.push_back(gpu.AsGpu());
  return node;
}

/// Whether the node itself never answered, as opposed to answering with an error.
bool IsUnanswered(const wire::NodeQueryResult& result) {
  if (result.status == 200) return false;
  const ErrorCode code = api::ErrorFromProblem({result.status, result.body.substr(0, 4096)}).code;
  return code == ErrorCode::kUnreachable || code == ErrorCode::kTimedOut;
}

/// Asks the node, and falls back on `stored` if the node cannot be reached and has sent records.
AsyncResponse RespondAboutPast(const ServerRequest& request, wire::NodeQuery query,
                               StoredAnswer stored,
                               std::string (*json)(const Node&, const wire::UsageReply&)) {
  const auto entry = co_await Try(request.NodeInPath());
  const Result<> connected = CheckConnected(request.View(*entry));
  wire::NodeQueryResult result;
  if (connected) result = co_await request.services.relay.Ask(*entry, std::move(query));

  std::optional<wire::UsageReply> reply;
  if (result.status == 200) {
    reply = wire::DecodeRecord<wire::UsageReply>(result.body);
    if (!reply) co_return Fail(ErrorCode::kBadAnswer, "the node's answer is damaged");
    reply->jobs.clear();
    reply->as_of.reset();
  } else if (!connected || IsUnanswered(result)) {
    reply = co_await Try(co_await request.services.records.Lookup(
        [entry, stored, parameters = request.parameters](store::SqlConnection& sql) {
          return AnswerFromRecords(sql, *entry, parameters, stored);
        }));
  }
  if (!reply && !connected) co_return Failure(connected.error());
  if (!reply) co_return ForwardProblem(result);
  co_return request.encoded ? api::EncodedResponse(wire::Encode(*reply))
                            : api::JsonResponse(json(HeadingOf(*entry), *reply));
}

/// `as_of` is set if the runs come from the server's records. A binary reply then lists the node,
/// with that time as its last report.
Result<net::HttpResponse> DiagResponse(const ServerRequest& request, const NodeEntry& entry,
                                       std::vector<DiagReport> runs,
                                       std::optional<WallTime> as_of) {
  const bool is_one_run = request.parameters.Text("id").has_value();
  if (is_one_run && runs.size() != 1)
    return Fail(ErrorCode::kBadAnswer, "the node's answer is damaged");
  for (DiagReport& report : runs) report.node = entry.name;
  wire::ApiReply reply{.diag_reports = std::move(runs)};
  if (as_of) reply.nodes.push_back({.name = entry.name, .reported_at = as_of});
  return api::EncodedOrJson(request.encoded, reply, [&] {
    return is_one_run ? api::DiagReportJson(reply.diag_reports.front(), as_of)
                      : api::DiagRunsJson(HeadingOf(entry), reply.diag_reports, as_of);
  });
}

Result<net::HttpResponse> HistoryResponse(Node heading, std::string_view bytes) {
  const std::optional<wire::HistoryReply> reply = wire::DecodeHistoryReply(bytes);
  if (!reply) return Fail(ErrorCode::kBadAnswer, "the node's answer is damaged");
  heading.time = reply->now;
  return api::JsonResponse(api::HistoryJson(heading, {reply->start, reply->end}, reply->resolution,
                                            reply->series, kStatisticMetrics, reply->store_error));
}

}  // namespace

AsyncResponse Gpus(const ServerRequest& request) {
  return RespondFromSnapshot(request, [&request](const Node& node) -> Result<std::string> {
    // A node reports any change of its holders before it answers, so its entry is read anew.
    const auto entry = TRY(request.NodeInPath());
    const HoldersByUuid holders = HoldersIn(request.View(*entry, true).summary);
    return api::GpusJson(node, node.taken_at, &holders);
  });
}

AsyncResponse Processes(const ServerRequest& request) {
  const auto entry = co_await Try(ConnectedNode(request));
  const wire::NodeQueryResult result = co_await request.services.relay.Ask(
      *entry, {.route = std::string(api::kFleetProcessesRoute)});
  if (result.status == 404) {
    co_return Fail(ErrorCode::kNotSupported,
                   "the node's agent is of a release that cannot send its processes",
                   "upgrade gpuward on that node");
  }
  if (result.status != 200) co_return ForwardProblem(result);
  Node node = co_await Try(ReadSnapshot(request, *entry, result.body));
  KeepForProcessList(node, {.users = request.SeesUserNames(), .names = request.SeesUserNames()});
  if (request.encoded) co_return api::EncodedResponse(wire::Encode(node));
  co_return api::JsonResponse(api::ProcessesJson(node, SelectProcesses(node, {})));
}

AsyncResponse NodeHealth(const ServerRequest& request) {
  return RespondFromSnapshot(request, [&request](const Node& node) -> Result<std::string> {
    return api::HealthJson(node, TRY(request.parameters.Flag("verbose")));
  });
}

AsyncResponse Topology(const ServerRequest& request) {
  return RespondFromSnapshot(request, api::TopologyJson);
}

AsyncResponse Events(const ServerRequest& request) {
  return RespondAboutPast(
      request, QueryWith(request, api::kEventsRoute, {"gpu", "since", "until", "after", "limit"}),
      StoredEvents, [](const Node& node, const wire::UsageReply& reply) {
        return api::EventsJson(node, reply.events, reply.warning, reply.as_of);
      });
}

AsyncResponse Stats(const ServerRequest& request) {
  return RespondAboutPast(request, QueryWith(request, api::kStatsRoute, {"gpu", "since", "until"}),
                          StoredStats, [](const Node& node, const wire::UsageReply& reply) {
                            return api::StatsJson(node, reply.summary, reply.warning, reply.as_of);
                          });
}

AsyncResponse History(const ServerRequest& request) {
  const auto entry = co_await Try(ConnectedNode(request));
  const wire::NodeQueryResult result = co_await request.services.relay.Ask(
      *entry, QueryWith(request, wire::kFleetHistoryRoute,
                        {"gpu", "since", "until", "resolution", "metric", "exact"}));
  if (result.status == 404 &&
      api::ErrorFromProblem({result.status, result.body.substr(0, 4096)}).code ==
          ErrorCode::kUnknownRoute) {
    co_return Fail(ErrorCode::kNotSupported,
                   "the node's agent is of a release that cannot send its history",
                   "upgrade gpuward on that node");
  }
  if (result.status != 200) co_return ForwardProblem(result);
  // A history can have megabytes, which would hold up the event loop.
  co_return co_await request.services.background.Run(
      [heading = HeadingOf(*entry), bytes = result.body] {
        return HistoryResponse(heading, bytes);
      });
}

AsyncResponse Diag(const ServerRequest& request) {
  const auto entry = co_await Try(request.NodeInPath());
  const Result<> connected = CheckConnected(request.View(*entry));
  wire::NodeQueryResult result;
  if (connected) {
    if (const Result<> runs_diag = CheckRunsDiag(*entry); !runs_diag)
      co_return Failure(runs_diag.error());
    result = co_await request.services.relay.Ask(
        *entry, QueryWith(request, api::kDiagRoute, {"id", "gpu", "since", "until", "limit"}));
  }
  if (result.status == 200) {
    wire::ApiReply reply = co_await Try(api::DecodeApiReply(result.body));
    co_return DiagResponse(request, *entry, std::move(reply.diag_reports), std::nullopt);
  }
  if (!connected || IsUnanswered(result)) {
    std::optional<StoredDiagRuns> stored = co_await Try(co_await request.services.records.Lookup(
        [entry, parameters = request.parameters](store::SqlConnection& sql) {
          return DiagRunsFromRecords(sql, *entry, parameters);
        }));
    if (stored) co_return DiagResponse(request, *entry, std::move(stored->runs), stored->as_of);
  }
  if (!connected) co_return Failure(connected.error());
  co_return ForwardProblem(result);
}

}  // namespace gpuward::server::routes
