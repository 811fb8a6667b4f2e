#include "wire/records/shared_records.h"

#include "wire/records/records.h"
#include "wire/tables.h"

namespace gpuward::wire {
namespace {

/// A `JobPart`, whose job is a record of records.fbs.
struct EncodedJobPart {
  std::string node = {};
  std::string job = {};
};

struct EncodedFleetJob {
  JobOverview overview = {};
  std::vector<EncodedJobPart> parts = {};
  std::vector<std::string> incomplete_nodes = {};
  int other_matches = 0;
};

}  // namespace

namespace tables {

// These lists define stored formats and the fleet protocol. Add a field only at the end of a list.
template <>
constexpr std::tuple kFields<UsageOwner>{&UsageOwner::kind,          &UsageOwner::uid,
                                         &UsageOwner::user,          &UsageOwner::account,
                                         &UsageOwner::pod_namespace, &UsageOwner::model};
template <>
constexpr std::tuple kFields<UsageAmounts> = std::tuple_cat(kUsageAmounts);
template <>
constexpr std::tuple kFields<DailyUsage>{&DailyUsage::id, &DailyUsage::day, &DailyUsage::owner,
                                         &DailyUsage::amounts};
template <>
constexpr std::tuple kFields<JobLabels>{&JobLabels::cluster,   &JobLabels::account,
                                        &JobLabels::partition, &JobLabels::pod_namespace,
                                        &JobLabels::workload,  &JobLabels::restart_count};
template <>
constexpr std::tuple kFields<JobOverview>{&JobOverview::kind,
                                          &JobOverview::id,
                                          &JobOverview::run,
                                          &JobOverview::name,
                                          &JobOverview::uid,
                                          &JobOverview::user,
                                          &JobOverview::labels,
                                          &JobOverview::state,
                                          &JobOverview::start,
                                          &JobOverview::end,
                                          &JobOverview::nodes,
                                          &JobOverview::devices,
                                          &JobOverview::gpu_hours,
                                          &JobOverview::idle_gpu_hours,
                                          &JobOverview::energy_joules,
                                          &JobOverview::mean_utilization,
                                          &JobOverview::utilization_known_seconds,
                                          &JobOverview::peak_memory_bytes,
                                          &JobOverview::fault_count,
                                          &JobOverview::simulated};
template <>
constexpr std::tuple kFields<FleetJobList>{&FleetJobList::jobs, &FleetJobList::incomplete_nodes};
template <>
constexpr std::tuple kFields<EncodedJobPart>{&EncodedJobPart::node, &EncodedJobPart::job};
template <>
constexpr std::tuple kFields<EncodedFleetJob>{&EncodedFleetJob::overview, &EncodedFleetJob::parts,
                                              &EncodedFleetJob::incomplete_nodes,
                                              &EncodedFleetJob::other_matches};
template <>
constexpr std::tuple kFields<UsageQuery>{&UsageQuery::first_day, &UsageQuery::end_day,
                                         &UsageQuery::by};
template <>
constexpr std::tuple kFields<UsageRow>{&UsageRow::keys,
                                       &UsageRow::used,
                                       &UsageRow::cost,
                                       &UsageRow::free_gpu_seconds,
                                       &UsageRow::out_of_service_gpu_seconds,
                                       &UsageRow::unobserved_gpu_seconds,
                                       &UsageRow::unused_energy_joules};
template <>
constexpr std::tuple kFields<UsageReport>{&UsageReport::query,
                                          &UsageReport::rows,
                                          &UsageReport::total,
                                          &UsageReport::has_prices,
                                          &UsageReport::currency,
                                          &UsageReport::simulated,
                                          &UsageReport::incomplete_nodes,
                                          &UsageReport::only_own,
                                          &UsageReport::store_error,
                                          &UsageReport::first_recorded_day};

}  // namespace tables

namespace {

/// Whether a time can stand for the day without overflowing.
bool IsPlausible(Day day) { return day >= 0 && day < DayOf(WallTime::max()); }

}  // namespace

std::string Encode(const DailyUsage& usage) { return tables::TableWriter().Finish(usage); }
std::string Encode(const JobOverview& overview) { return tables::TableWriter().Finish(overview); }
std::string Encode(const UsageReport& report) { return tables::TableWriter().Finish(report); }
std::string Encode(const FleetJobList& list) { return tables::TableWriter().Finish(list); }

std::string Encode(const FleetJob& job) {
  EncodedFleetJob encoded{job.overview, {}, job.incomplete_nodes, job.other_matches};
  for (const JobPart& part : job.parts) encoded.parts.push_back({part.node, Encode(part.job)});
  return tables::TableWriter().Finish(encoded);
}

std::optional<DailyUsage> DecodeDailyUsage(std::string_view bytes) {
  std::optional<DailyUsage> usage = tables::ReadRoot<DailyUsage>(bytes);
  return usage && IsPlausible(usage->day) ? usage : std::nullopt;
}

std::optional<JobOverview> DecodeJobOverview(std::string_view bytes) {
  return tables::ReadRoot<JobOverview>(bytes);
}

std::optional<FleetJobList> DecodeFleetJobList(std::string_view bytes) {
  return tables::ReadRoot<FleetJobList>(bytes);
}

std::optional<FleetJob> DecodeFleetJob(std::string_view bytes) {
  std::optional<EncodedFleetJob> encoded = tables::ReadRoot<EncodedFleetJob>(bytes);
  if (!encoded) return std::nullopt;
  FleetJob job{encoded->overview, {}, encoded->incomplete_nodes, encoded->other_matches};
  for (const EncodedJobPart& part : encoded->parts) {
    std::optional<Job> decoded = DecodeRecord<Job>(part.job);
    if (!decoded) return std::nullopt;
    job.parts.push_back({part.node, *std::move(decoded)});
  }
  return job;
}

std::optional<UsageReport> DecodeUsageReport(std::string_view bytes) {
  std::optional<UsageReport> report = tables::ReadRoot<UsageReport>(bytes);
  if (!report) return std::nullopt;
  const UsageQuery& query = report->query;
  const auto has_all_keys = [&](const UsageRow& row) { return row.keys.size() == query.by.size(); };
  const bool is_sound = IsPlausible(query.first_day) && IsPlausible(query.end_day) &&
                        IsPlausible(report->first_recorded_day.value_or(0)) &&
                        std::ranges::all_of(report->rows, has_all_keys);
  return is_sound ? std::move(report) : std::nullopt;
}

}  // namespace gpuward::wire
