// The handlers that answer from the server's own records of jobs and of daily usage. They ask no
// node, so they also answer for nodes that are down or have been removed.

#include <algorithm>
#include <set>

#include "api/record_documents.h"
#include "api/record_requests.h"
#include "model/selector.h"
#include "server/records/job_records.h"
#include "server/records/usage_records.h"
#include "server/routes/handlers.h"
#include "wire/records/shared_records.h"

namespace gpuward::server::routes {
namespace {

// A connected node sends its totals more often than this, unless it or the server cannot store
// them.
constexpr std::chrono::minutes kMaxAgeOfRecords{25};

enum class Format : std::uint8_t { kDocument, kCsv };

/// What a request needs from the event loop, as a value that another thread can use.
struct RecordRequest {
  bool Selects(const std::string& node) const { return !hosts || hosts->Covers(node); }
  NodeView ViewOf(const NodeEntry& entry) const {
    return BuildNodeView(entry, liveness, now, false);
  }
  const NodeEntry* Find(std::string_view name) const {
    const auto found = std::ranges::lower_bound(nodes, name, {}, &NodeEntry::name);
    return found != nodes.end() && (*found)->name == name ? found->get() : nullptr;
  }
  bool HasLeft(std::string_view name) const {
    const NodeEntry* entry = Find(name);
    return entry == nullptr || entry->spec.revoked_at;
  }

  std::optional<HostList> hosts;
  std::vector<std::shared_ptr<const NodeEntry>> nodes;  // The nodes that have not been removed.
  ReplicaLiveness liveness;
  WallTime now;
  bool sees_users;
  bool encoded;
  Format format;
  std::string store_error;
};

Result<std::shared_ptr<const RecordRequest>> RecordRequestOf(const ServerRequest& request,
                                                             Format format) {
  NodeRegistry& registry = request.services.registry;
  RecordRequest copy{TRY(request.Hosts()),
                     {},
                     registry.Replicas(),
                     std::chrono::system_clock::now(),
                     request.SeesUserNames(),
                     request.encoded,
                     format,
                     request.services.records.StoreError()};
  copy.nodes.reserve(registry.All().size());
  for (const auto& [name, entry] : registry.All()) {
    if (!entry->spec.removed) copy.nodes.push_back(entry);
  }
  return std::make_shared<const RecordRequest>(std::move(copy));
}

net::HttpResponse CsvResponse(std::string text) {
  return {200, "text/csv; charset=utf-8", "Cache-Control: no-store\r\n",
          std::make_shared<std::string>(std::move(text))};
}

Failure UsersAreHidden(const Token& token) {
  return Fail(ErrorCode::kNotPermitted,
              fmt::format("users' names need the role operator, but the token {} has the role {}",
                          token.name, EnumName(token.role)),
              "ask by account or namespace instead");
}

Result<JobQuery> PermittedJobQuery(const ServerRequest& request) {
  JobQuery query = TRY(api::JobQueryOf(request.parameters));
  if (query.user && !request.SeesUserNames()) return UsersAreHidden(request.token);
  return query;
}

/// A job's name is its user's own text, so it is hidden along with the user.
void HideUser(auto& job) {
  job.uid = kNoUid;
  job.user.clear();
  job.name.clear();
}

/// Refuses a name or a glob that fits no node, because a mistyped name would look like no use.
Result<> CheckHostsAreKnown(const RecordRequest& request, std::span<const RecordLog> logs) {
  if (!request.hosts) return {};
  std::set<std::string> known;
  const auto add = [&](const std::string& node) {
    known.insert({node, std::string(ShortHostName(node))});
  };
  for (const RecordLog& log : logs) add(log.node);
  for (const auto& entry : request.nodes) add(entry->name);
  for (const std::string& name : request.hosts->Names()) {
    if (!known.contains(name))
      return Fail(ErrorCode::kUnknownNode, "there is no node " + Quoted(name));
  }
  for (const std::string& glob : request.hosts->Globs()) {
    if (std::ranges::none_of(known,
                             [&](const std::string& node) { return GlobMatches(glob, node); }))
      return Fail(ErrorCode::kUnknownNode, "no node matches " + Quoted(glob));
  }
  return {};
}

struct SelectedLogs {
  std::vector<RecordLog> logs;
  bool is_whole_fleet;
};

Result<SelectedLogs> SelectLogs(store::SqlConnection& sql, const RecordRequest& request) {
  std::vector<RecordLog> logs = TRY(ReadRecordLogs(sql));
  TRY(CheckHostsAreKnown(request, logs));
  const bool all =
      std::erase_if(logs, [&](const RecordLog& log) { return !request.Selects(log.node); }) == 0;
  return SelectedLogs{std::move(logs), all};
}

NodeNames NodesOf(const SelectedLogs& selected) {
  if (selected.is_whole_fleet) return std::nullopt;
  NodeNames::value_type names;
  for (const RecordLog& log : selected.logs) names.insert(log.node);
  return names;
}

/// A node of the fleet whose latest records the server lacks.
struct IncompleteNode {
  const NodeEntry* entry;
  std::optional<WallTime> down_since = {};  // It is set only for a node that has sent records.
};

/// Returns the selected nodes that may have more records from before `end`.
std::vector<IncompleteNode> FindIncompleteNodes(const RecordRequest& request,
                                                std::span<const RecordLog> logs, WallTime end) {
  std::unordered_map<std::string_view, WallTime> stored_at;
  for (const RecordLog& log : logs)
    stored_at[log.node] = std::max(stored_at[log.node], log.stored_at);
  std::vector<IncompleteNode> incomplete;
  for (const auto& entry : request.nodes) {
    if (!request.Selects(entry->name) || entry->spec.revoked_at || !entry->status.reported_at)
      continue;
    const auto last = stored_at.find(entry->name);
    if (last == stored_at.end()) {
      incomplete.push_back({entry.get()});
      continue;
    }
    const NodeView node = request.ViewOf(*entry);
    const bool is_behind = !node.IsConnected() || request.now - last->second > kMaxAgeOfRecords;
    if (is_behind && last->second < end)
      incomplete.push_back(
          {entry.get(), node.state == NodeState::kDown ? node.since : std::nullopt});
  }
  return incomplete;
}

Result<net::HttpResponse> RespondWithJobs(store::SqlConnection& sql, const RecordRequest& request,
                                          const JobQuery& query) {
  const SelectedLogs selected = TRY(SelectLogs(sql, request));
  FleetJobList list{TRY(
      ListJobs(sql, query, NodesOf(selected), std::bind_front(&RecordRequest::HasLeft, &request)))};
  for (JobOverview& job : list.jobs) {
    if (!request.sees_users) HideUser(job);
  }
  for (const IncompleteNode& node : FindIncompleteNodes(request, selected.logs, query.to))
    list.incomplete_nodes.push_back(node.entry->name);
  if (request.format == Format::kCsv) return CsvResponse(api::JobListCsv(list.jobs));
  return request.encoded ? api::EncodedResponse(wire::Encode(list))
                         : api::JsonResponse(api::JobListJson(list));
}

Result<net::HttpResponse> RespondWithJob(store::SqlConnection& sql, const RecordRequest& request,
                                         const JobQuery& query) {
  const NodeNames nodes = request.hosts ? NodesOf(TRY(SelectLogs(sql, request))) : std::nullopt;
  std::optional<FleetJob> job =
      TRY(FindJob(sql, query, nodes, std::bind_front(&RecordRequest::HasLeft, &request)));
  if (!job) {
    return Fail(ErrorCode::kUnknownJob,
                fmt::format("there is no {}job {} on those nodes", query.run ? "such run of " : "",
                            Quoted(query.id.value_or(""))),
                "`gpuward job list --node all` shows the fleet's jobs");
  }
  if (!request.sees_users) HideUser(job->overview);
  for (JobPart& part : job->parts) {
    if (!request.sees_users) HideUser(part.job);
    for (Event& fault : part.job.summary.faults) fault = WithoutDetails(std::move(fault));
    const NodeEntry* node = request.Find(part.node);
    const bool is_connected = node != nullptr && request.ViewOf(*node).IsConnected();
    if (part.job.state == JobState::kRunning && !is_connected)
      job->incomplete_nodes.push_back(part.node);
  }
  return request.encoded ? api::EncodedResponse(wire::Encode(*job))
                         : api::JsonResponse(api::FleetJobJson(*job));
}

/// Counts a down node's GPUs as out of service from `since` to `until`. Once the node is back, its
/// own records say what became of that time.
void AddDowntime(const NodeEntry& entry, WallTime since, WallTime until, const UsageQuery& query,
                 UsageReportBuilder& builder) {
  std::map<std::string_view, std::int64_t> gpus_by_model;
  for (const GpuSummary& gpu : entry.status.summary.gpus) ++gpus_by_model[gpu.identity.name];
  for (Day day = std::max(query.first_day, DayOf(since));
       day < query.end_day && StartOf(day) < until; ++day) {
    const std::int64_t down_ms = Milliseconds(std::min(until, StartOf(day + 1))) -
                                 Milliseconds(std::max(since, StartOf(day)));
    UsageReportBuilder::Entry downtime{
        .day = day, .node = entry.name, .kind = UsageKind::kOutOfService};
    for (const auto& [model, gpus] : gpus_by_model) {
      downtime.model = model;
      downtime.amounts[kGpuTimeIndex] = std::max<std::int64_t>(down_ms, 0) * gpus;
      builder.Add(downtime);
    }
  }
}

Result<net::HttpResponse> RespondWithUsage(store::SqlConnection& sql, const RecordRequest& request,
                                           const UsageQuery& query, const Prices& prices) {
  const auto [logs, is_whole_fleet] = TRY(SelectLogs(sql, request));
  UsageReportBuilder builder(query, prices);
  TRY(AddStoredUsage(sql, query, logs, is_whole_fleet, builder));

  std::vector<std::string> incomplete;
  for (const auto& [entry, down_since] :
       FindIncompleteNodes(request, logs, StartOf(query.end_day))) {
    incomplete.push_back(entry->name);
    if (down_since) AddDowntime(*entry, *down_since, request.now, query, builder);
  }

  // Revoking a node that is down does not undo its downtime.
  for (const auto& entry : request.nodes) {
    if (entry->spec.revoked_at && !entry->status.connected && request.Selects(entry->name))
      AddDowntime(*entry, entry->status.since, *entry->spec.revoked_at, query, builder);
  }

  UsageReport report = TRY(std::move(builder).Finish());
  report.simulated = std::ranges::any_of(logs, &RecordLog::simulated);
  report.first_recorded_day =
      TRY(ReadRecordedDays(sql)).transform([](RecordedDays days) { return days.first; });
  report.incomplete_nodes = std::move(incomplete);
  report.store_error = request.store_error;
  if (request.format == Format::kCsv) return CsvResponse(api::UsageCsv(report));
  return request.encoded ? api::EncodedResponse(wire::Encode(report))
                         : api::JsonResponse(api::UsageJson(report));
}

AsyncResponse ListJobsAs(const ServerRequest& request, Format format) {
  const JobQuery query = co_await Try(PermittedJobQuery(request));
  const auto copy = co_await Try(RecordRequestOf(request, format));
  RecordService& records = request.services.records;
  if (const Result<> room = records.CheckRoomForReport(); !room) co_return Failure(room.error());
  co_return co_await records.Report(
      [copy, query](store::SqlConnection& sql) { return RespondWithJobs(sql, *copy, query); });
}

AsyncResponse ReportUsageAs(const ServerRequest& request, Format format) {
  const auto copy = co_await Try(RecordRequestOf(request, format));
  UsageQuery query = co_await Try(api::UsageQueryOf(request.parameters, copy->now));
  if (!copy->sees_users && !request.parameters.Text("by"))
    query.by = {UsageKey::kAccount, UsageKey::kNamespace};
  if (!copy->sees_users && query.Has(UsageKey::kUser)) co_return UsersAreHidden(request.token);
  RecordService& records = request.services.records;
  if (const Result<> room = records.CheckRoomForReport(); !room) co_return Failure(room.error());
  co_return co_await records.Report(
      [copy, query, prices = request.services.prices](store::SqlConnection& sql) {
        return RespondWithUsage(sql, *copy, query, prices);
      });
}

}  // namespace

AsyncResponse Jobs(const ServerRequest& request) { return ListJobsAs(request, Format::kDocument); }

AsyncResponse JobsAsCsv(const ServerRequest& request) { return ListJobsAs(request, Format::kCsv); }

AsyncResponse OneJob(const ServerRequest& request) {
  const JobQuery query = co_await Try(PermittedJobQuery(request));
  if (!query.id) co_return api::BadParameter("id", "the job's ID is missing");
  const auto copy = co_await Try(RecordRequestOf(request, Format::kDocument));
  co_return co_await request.services.records.Lookup(
      [copy, query](store::SqlConnection& sql) { return RespondWithJob(sql, *copy, query); });
}

AsyncResponse UsageByOwner(const ServerRequest& request) {
  return ReportUsageAs(request, Format::kDocument);
}

AsyncResponse UsageAsCsv(const ServerRequest& request) {
  return ReportUsageAs(request, Format::kCsv);
}

}  // namespace gpuward::server::routes
