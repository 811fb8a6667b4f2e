#include "server/routes/stored_answers.h"

#include <algorithm>

#include "server/records/node_records.h"
#include "server/records/record_batches.h"
#include "server/routes/request.h"
#include "usage/meter.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kMaxEventsInAnswer = 1000;
constexpr std::int64_t kMaxRunsInAnswer = 100;
constexpr std::int64_t kDefaultRunsInAnswer = 20;

/// The parameter `gpu` selects among the GPUs of the node's last report.
Result<NodeRecordFilter> FilterOf(const NodeEntry& node, const api::RequestParameters& parameters,
                                  std::optional<std::chrono::seconds> default_length) {
  const auto [from, to] = TRY(parameters.Period(default_length));
  NodeRecordFilter filter{node.name, from, to};
  if (!parameters.Text("gpu")) return filter;
  std::vector<Gpu> gpus;
  gpus.reserve(node.status.summary.gpus.size());
  for (const GpuSummary& gpu : node.status.summary.gpus) gpus.push_back(gpu.AsGpu());
  for (const Gpu& gpu : SelectGpus(gpus, TRY(parameters.Selectors(gpus))))
    filter.uuids.push_back(gpu.identity.uuid);
  if (filter.uuids.empty())
    return Fail(ErrorCode::kUnknownGpu, "the node has reported no such GPU");
  return filter;
}

}  // namespace

Result<wire::UsageReply> StoredEvents(store::SqlConnection& sql, const NodeEntry& node,
                                      const api::RequestParameters& parameters) {
  const std::int64_t limit =
      TRY(parameters.Integer("limit", 1, kMaxEventsInAnswer)).value_or(kMaxEventsInAnswer);
  wire::UsageReply reply{
      .events = TRY(ReadEvents(sql, TRY(FilterOf(node, parameters, std::nullopt)),
                               TRY(parameters.Integer("after", 0, INT64_MAX)), limit))};
  for (Event& event : reply.events) event = WithoutDetails(std::move(event));
  return reply;
}

Result<wire::UsageReply> StoredStats(store::SqlConnection& sql, const NodeEntry& node,
                                     const api::RequestParameters& parameters) {
  wire::UsageReply reply{.summary = TRY(ReadGpuDays(sql, TRY(FilterOf(node, parameters, 10min))))};
  const std::vector<GpuSummary>& gpus = node.status.summary.gpus;
  for (UsageAccount& account : std::exchange(reply.summary.accounts, {})) {
    const auto gpu = std::ranges::find_if(
        gpus, [&](const GpuSummary& each) { return each.identity.uuid == account.gpu_uuid; });
    if (gpu != gpus.end()) {
      account.index = gpu->index;
      account.name = gpu->identity.name;
      account.serial = gpu->serial;
    }
    OpenAccount(reply.summary, std::move(account));
  }
  for (Event& fault : reply.summary.faults) fault = WithoutDetails(std::move(fault));
  return reply;
}

Result<std::optional<wire::UsageReply>> AnswerFromRecords(store::SqlConnection& sql,
                                                          const NodeEntry& node,
                                                          const api::RequestParameters& parameters,
                                                          StoredAnswer answer) {
  const std::vector<RecordLog> logs = TRY(ReadRecordLogs(sql, node.name));
  if (logs.empty()) return std::nullopt;
  wire::UsageReply reply = TRY(answer(sql, node, parameters));
  reply.as_of = std::ranges::max(logs, {}, &RecordLog::stored_at).stored_at;
  return reply;
}

Result<std::optional<StoredDiagRuns>> DiagRunsFromRecords(
    store::SqlConnection& sql, const NodeEntry& node, const api::RequestParameters& parameters) {
  const std::vector<RecordLog> logs = TRY(ReadRecordLogs(sql, node.name));
  if (logs.empty()) return std::nullopt;
  StoredDiagRuns stored{{}, std::ranges::max(logs, {}, &RecordLog::stored_at).stored_at};
  if (const std::optional<std::string> id = parameters.Text("id")) {
    for (const std::string_view filter : {"gpu", "since", "until", "limit"}) {
      if (parameters.Text(filter))
        return api::BadParameter(filter, "it filters the list of runs, and cannot go with id");
    }
    std::optional<DiagReport> run = TRY(FindDiagRun(sql, node.name, *id));
    if (!run) return std::nullopt;
    stored.runs.push_back(*std::move(run));
    return stored;
  }
  const std::int64_t limit =
      TRY(parameters.Integer("limit", 1, kMaxRunsInAnswer)).value_or(kDefaultRunsInAnswer);
  const NodeRecordFilter filter = TRY(FilterOf(node, parameters, std::nullopt));
  TRY(ForEachDiagRun(sql, filter, [&](DiagReport run) {
    stored.runs.push_back(std::move(run));
    return std::ssize(stored.runs) < limit;
  }));
  std::ranges::reverse(stored.runs);
  return stored;
}

}  // namespace gpuward::server
