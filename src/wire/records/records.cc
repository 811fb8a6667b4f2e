#include "wire/records/records.h"

#include "wire/records/diagnosis_fields.h"
#include "wire/schema_format.h"

namespace gpuward::wire {
namespace tables {
namespace {

struct StoredStatistic : Statistic {
  std::uint16_t metric = 0;
};

/// The table `Usage`, which lists only the metrics that the device supports.
struct StoredUsage {
  double seconds = 0;
  WallTime first;
  WallTime last;
  std::vector<StoredStatistic> metrics;
  std::array<std::optional<double>, kEnumNames<UsageTotal>.size()> totals;
};

template <UsageTotal kTotal>
// NOLINTNEXTLINE(modernize-avoid-c-style-cast): clang-tidy takes the template argument for a cast.
constexpr auto kTotalField = [](auto& usage) -> auto& { return usage.totals[ToNumber(kTotal)]; };

struct StoredCount {
  std::uint16_t metric = 0;
  double count = 0;
};

}  // namespace

template <>
struct StoredShape<Usage> {
  using Stored = StoredUsage;

  static Stored ToStored(const Usage& usage) {
    Stored stored{usage.seconds, usage.first, usage.last, {}, {}};
    stored.metrics.reserve(kStatisticMetrics.size());
    for (const Metric metric : kStatisticMetrics) {
      StoredStatistic statistic{usage[metric], std::to_underlying(metric)};
      if (statistic.seconds != 0) statistic.missing = {};
      if (statistic.seconds != 0 || statistic.missing != Missing::kNotSupported)
        stored.metrics.push_back(statistic);
    }
    for (const UsageTotal total : kAllValues<UsageTotal>)
      stored.totals[ToNumber(total)] = usage.totals[total];
    return stored;
  }

  static void FromStored(const Stored& stored, Usage& usage) {
    usage = {stored.seconds, stored.first, stored.last};
    usage.metrics.fill({.missing = Missing::kNotSupported});
    for (const StoredStatistic& statistic : stored.metrics) {
      const std::size_t place = StatisticIndexOf(static_cast<Metric>(statistic.metric));
      if (place < kStatisticMetrics.size()) usage.metrics[place] = statistic;
    }
    for (const UsageTotal total : kAllValues<UsageTotal>) {
      if (const auto amount = stored.totals[ToNumber(total)]) usage.totals.Add(total, *amount);
    }
  }
};

/// Stores a GPU's error counts as a list.
template <>
struct StoredShape<std::map<Metric, double>> {
  using Stored = std::vector<StoredCount>;

  static Stored ToStored(const std::map<Metric, double>& counts) {
    Stored stored;
    for (const auto& [metric, count] : counts)
      stored.push_back({std::to_underlying(metric), count});
    return stored;
  }

  static void FromStored(const Stored& stored, std::map<Metric, double>& counts) {
    for (const auto& [metric, count] : stored) counts.emplace(static_cast<Metric>(metric), count);
  }
};

/// Stores only the partitions' UUIDs of a last round's memory use. The interval that follows a
/// restart is a gap, and a gap has no memory readings.
template <>
struct StoredShape<decltype(LastRound::memory_used_bytes)> {
  using Stored = std::vector<std::string>;
  using MemoryByUuid = decltype(LastRound::memory_used_bytes);

  static Stored ToStored(const MemoryByUuid& memory) {
    Stored uuids;
    for (const auto& [uuid, bytes] : memory) {
      if (!uuid.empty()) uuids.push_back(uuid);
    }
    return uuids;
  }

  static void FromStored(const Stored& uuids, MemoryByUuid& memory) {
    for (const std::string& uuid : uuids) memory[uuid] = std::nullopt;
  }
};

// Each list of fields follows its table in records.fbs.
template <>
constexpr std::tuple kFields<StoredStatistic, SchemaFormat>{
    &StoredStatistic::metric, &Statistic::seconds, &Statistic::min,    &Statistic::mean,
    &Statistic::max,          &Statistic::max_at,  &Statistic::missing};
template <>
constexpr std::tuple kFields<StoredUsage, SchemaFormat>{&StoredUsage::seconds,
                                                        &StoredUsage::first,
                                                        &StoredUsage::last,
                                                        &StoredUsage::metrics,
                                                        kTotalField<UsageTotal::kEnergy>,
                                                        kTotalField<UsageTotal::kIdle>,
                                                        kTotalField<UsageTotal::kThrottled>,
                                                        kTotalField<UsageTotal::kPowerThrottled>,
                                                        kTotalField<UsageTotal::kThermalThrottled>,
                                                        kTotalField<UsageTotal::kClockLost>,
                                                        kTotalField<UsageTotal::kStuck>};
template <>
constexpr std::tuple kFields<Timeline, SchemaFormat>{
    &Timeline::step_seconds, &Timeline::seconds,     &Timeline::utilization,
    &Timeline::sm_active,    &Timeline::power_watts, &Timeline::peak_memory_bytes};
template <>
constexpr std::tuple kFields<UsageAccount, SchemaFormat>{
    &UsageAccount::gpu_uuid,       &UsageAccount::partition_uuid, &UsageAccount::index,
    &UsageAccount::name,           &UsageAccount::profile,        &UsageAccount::size,
    &UsageAccount::usage,          &UsageAccount::by_process,     &UsageAccount::shared_seconds,
    &UsageAccount::split_methods,  &UsageAccount::gpu_instance,   &UsageAccount::serial,
    &UsageAccount::absent_seconds, &UsageAccount::others_seconds, &UsageAccount::timeline};
template <>
constexpr std::tuple kFields<Event, SchemaFormat>{
    &Event::id,     &Event::kind,    &Event::reason,         &Event::cause,
    &Event::index,  &Event::uuid,    &Event::partition_uuid, &Event::health,
    &Event::xid,    &Event::process, &Event::detail,         &Event::process_withheld,
    &Event::job_id, &Event::job_uid};
template <>
constexpr std::tuple kFields<Gap, SchemaFormat>{&Gap::start, &Gap::end, &Gap::cause};
template <>
constexpr std::tuple kFields<CpuUsage, SchemaFormat>{
    &CpuUsage::seconds, &CpuUsage::cpu_seconds, &CpuUsage::limit_cores,
    &CpuUsage::throttled_seconds, &CpuUsage::io_wait_seconds};
template <>
constexpr std::tuple kFields<JobDiagnoses, SchemaFormat>{
    &JobDiagnoses::found, &JobDiagnoses::examined_seconds, &JobDiagnoses::required_seconds,
    &JobDiagnoses::missing};
template <>
constexpr std::tuple kFields<UsageSummary, SchemaFormat>{
    &UsageSummary::start,    &UsageSummary::end,    &UsageSummary::seconds,
    &UsageSummary::accounts, &UsageSummary::faults, &UsageSummary::fault_count,
    &UsageSummary::gaps,     &UsageSummary::cpu,    &UsageSummary::diagnoses};
template <>
constexpr std::tuple kFields<JobLabels, SchemaFormat>{
    &JobLabels::cluster,       &JobLabels::account,  &JobLabels::partition,
    &JobLabels::pod_namespace, &JobLabels::workload, &JobLabels::restart_count};
template <>
constexpr std::tuple kFields<Job, SchemaFormat>{
    &Job::serial,  &Job::kind,      &Job::id,         &Job::run,
    &Job::name,    &Job::alias,     &Job::uid,        &Job::user,
    &Job::state,   &Job::devices,   &Job::boot_id,    &Job::started_at,
    &Job::summary, &Job::leftovers, &Job::has_cgroup, &Job::labels};
template <>
constexpr std::tuple kFields<HeldFinding, SchemaFormat>{&HeldFinding::reason,
                                                        &HeldFinding::clears_at};
template <>
constexpr std::tuple kFields<StoredCount, SchemaFormat>{&StoredCount::metric, &StoredCount::count};
template <>
constexpr std::tuple kFields<FatalFault, SchemaFormat>{&FatalFault::time, &FatalFault::code};
template <>
constexpr std::tuple kFields<ExpectedPort, SchemaFormat>{&ExpectedPort::name,
                                                         &ExpectedPort::pci_address};
template <>
constexpr std::tuple kFields<HostHealthRecord, SchemaFormat>{&HostHealthRecord::raised_findings,
                                                             &HostHealthRecord::held_findings,
                                                             &HostHealthRecord::expected_ports};
template <>
constexpr std::tuple kFields<GpuHealthRecord, SchemaFormat>{
    &GpuHealthRecord::vendor,
    &GpuHealthRecord::identity,
    &GpuHealthRecord::raised_findings,
    Nested{&GpuHealthRecord::boot, &GpuHealthRecord::ThisBoot::held_findings},
    Nested{&GpuHealthRecord::boot, &GpuHealthRecord::ThisBoot::counts},
    Nested{&GpuHealthRecord::boot, &GpuHealthRecord::ThisBoot::xids},
    Nested{&GpuHealthRecord::boot, &GpuHealthRecord::ThisBoot::last_xid},
    Nested{&GpuHealthRecord::boot, &GpuHealthRecord::ThisBoot::energy_joules},
    &GpuHealthRecord::serial,
    &GpuHealthRecord::expected_links,
    &GpuHealthRecord::fatal_faults,
    &GpuHealthRecord::accepted_fewer_links,
    &GpuHealthRecord::ongoing_faults,
    &GpuHealthRecord::commanded_settings,
    &GpuHealthRecord::diag_findings,
    &GpuHealthRecord::tested_at,
    &GpuHealthRecord::new_start_at};
template <>
constexpr std::tuple kFields<NodeHealthRecord, SchemaFormat>{
    &NodeHealthRecord::boot_id, &NodeHealthRecord::kernel_sequence,
    &NodeHealthRecord::gpus,    &NodeHealthRecord::removed,
    &NodeHealthRecord::host,    &NodeHealthRecord::accepted_addresses};
template <>
constexpr std::tuple kFields<LastRound, SchemaFormat>{
    &LastRound::gpu_uuid, &LastRound::read_at, &LastRound::energy_joules, &LastRound::processes,
    &LastRound::memory_used_bytes};
template <>
constexpr std::tuple kFields<LastRounds, SchemaFormat>{&LastRounds::boot_id, &LastRounds::gpus};
template <>
constexpr std::tuple kFields<UsageReply, SchemaFormat>{&UsageReply::summary, &UsageReply::jobs,
                                                       &UsageReply::events, &UsageReply::warning,
                                                       &UsageReply::as_of};

}  // namespace tables

using RecordTableWriter = tables::TableWriter<tables::SchemaFormat>;

std::string Encode(const Usage& usage) { return RecordTableWriter().Finish(usage); }
std::string Encode(const Event& event) { return RecordTableWriter().Finish(event); }
std::string Encode(const Job& job) { return RecordTableWriter().Finish(job); }
std::string Encode(const NodeHealthRecord& record) { return RecordTableWriter().Finish(record); }
std::string Encode(const LastRounds& rounds) { return RecordTableWriter().Finish(rounds); }
std::string Encode(const UsageReply& reply) { return RecordTableWriter().Finish(reply); }

template <typename Record>
std::optional<Record> DecodeRecord(std::string_view bytes) {
  return tables::ReadRoot<Record, tables::SchemaFormat>(bytes);
}

template std::optional<Usage> DecodeRecord(std::string_view);
template std::optional<Event> DecodeRecord(std::string_view);
template std::optional<Job> DecodeRecord(std::string_view);
template std::optional<NodeHealthRecord> DecodeRecord(std::string_view);
template std::optional<LastRounds> DecodeRecord(std::string_view);
template std::optional<UsageReply> DecodeRecord(std::string_view);

}  // namespace gpuward::wire
