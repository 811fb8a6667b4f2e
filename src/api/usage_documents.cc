#include "api/usage_documents.h"

#include <algorithm>
#include <cmath>

#include "api/diagnosis_documents.h"
#include "api/gpu_documents.h"
#include "api/health_documents.h"
#include "api/text_array.h"
#include "base/time/clock.h"
#include "model/catalogue/catalogue.h"
#include "usage/meter.h"
#include "usage/notes.h"

namespace gpuward::api {
namespace {

bool AppliesTo(const UsageAccount& account, Metric metric) {
  return account.partition_uuid.empty() || InfoOf(metric).AppliesTo(DeviceLevel::kPartition);
}

void WriteStatistics(JsonWriter& json, const Usage& usage, std::span<const Metric> metrics,
                     bool with_peak_time) {
  json.Key("metrics").Object([&] {
    for (const Metric metric : metrics) {
      const Statistic& statistic = usage[metric];
      if (statistic.seconds == 0) continue;
      json.Key(InfoOf(metric).key).Object([&] {
        json.Field("min", Rounded(statistic.min));
        json.Field("mean", Rounded(statistic.mean));
        json.Field("max", Rounded(statistic.max));
        if (with_peak_time) json.Field("max_at", FormatTime(statistic.max_at));
      });
    }
  });
}

void WriteTimeline(JsonWriter& json, const Timeline& timeline) {
  const auto write = [&](std::string_view key, const std::vector<float>& values) {
    // A float has about seven significant digits, and a coarse timeline needs fewer.
    json.Key(key).Array(values, [&](double value) { json.Value(std::round(value * 1000) / 1000); });
  };
  json.Key("timeline").Object([&] {
    json.Field("step_seconds", timeline.step_seconds);
    write("seconds", timeline.seconds);
    write("utilization_ratio", timeline.utilization);
    write("sm_active_ratio", timeline.sm_active);
    write("power_watts", timeline.power_watts);
    write("peak_memory_bytes", timeline.peak_memory_bytes);
  });
}

void WriteAccount(JsonWriter& json, const UsageSummary& summary, const UsageAccount& account,
                  bool was_held) {
  const Usage usage = ReportedUsage(account);
  json.Field("scope", account.by_process ? "process" : "device");
  json.Field("coverage_ratio", Coverage(summary, account));
  if (was_held) json.Field("gpu_hours", account.size * HeldSeconds(summary, account) / 3600);
  json.Field("energy_joules", usage.totals[UsageTotal::kEnergy].transform(Rounded));
  json.Key("energy_divided_by").Array(kAllValues<SplitMethod>, [&](SplitMethod method) {
    if (account.Has(method)) json.Value(EnumName(method));
  });
  json.Field("shared_seconds", Rounded(account.shared_seconds));
  json.Field("idle_ratio", usage.IdleRatio().transform(Rounded));
  if (was_held) json.Field("stuck_seconds", Rounded(usage.totals[UsageTotal::kStuck].value_or(0)));
  json.Key("throttled_seconds").Object([&] {
    for (const UsageTotal total :
         {UsageTotal::kThrottled, UsageTotal::kPowerThrottled, UsageTotal::kThermalThrottled})
      json.Field(EnumName(total), usage.totals[total].transform(Rounded));
  });
  WriteStatistics(json, usage, kStatisticMetrics, true);
  json.Key("missing").Object([&] {
    for (const Metric metric : kStatisticMetrics) {
      if (usage[metric].seconds == 0 && AppliesTo(account, metric))
        json.Field(InfoOf(metric).key, EnumName(usage[metric].missing));
    }
  });
  if (account.timeline.IsConsistent()) WriteTimeline(json, account.timeline);
}

/// Returns the account to show for a GPU of which only partitions were held. The account has the
/// partitions' totals, and no readings.
UsageAccount SumOfPartitions(const UsageSummary& summary, const UsageAccount& first) {
  UsageAccount gpu{.gpu_uuid = first.gpu_uuid, .size = 0};
  gpu.AddSplitMethod(SplitMethod::kSize);
  gpu.usage.metrics.fill({.missing = Missing::kNotSupported});
  if (const auto energy = EnergyOf(summary, first.gpu_uuid))
    gpu.usage.totals.Add(UsageTotal::kEnergy, *energy);
  for (const UsageAccount& part : summary.accounts) {
    if (part.gpu_uuid != first.gpu_uuid) continue;
    gpu.absent_seconds =
        (gpu.absent_seconds * gpu.size + part.absent_seconds * part.size) / (gpu.size + part.size);
    gpu.size += part.size;
    gpu.by_process = gpu.by_process || part.by_process;
    gpu.usage.seconds = std::max(gpu.usage.seconds, part.usage.seconds);
  }
  return gpu;
}

/// Writes an object for each GPU into an open array, with the array "partitions" in each. The items
/// of one GPU must be adjacent. `fields` receives an item, and whether the item is being written as
/// the GPU's entry.
template <typename Item, typename AccountOf, typename Fields>
void WriteGpusAndPartitions(JsonWriter& json, std::span<const Item> items, AccountOf account_of,
                            Fields fields) {
  for (const Item& item : items) {
    const UsageAccount& gpu = account_of(item);
    if (&item != items.data() && account_of((&item)[-1]).gpu_uuid == gpu.gpu_uuid) continue;
    json.Object([&] {
      json.Field("index", gpu.index);
      json.Field("uuid", gpu.gpu_uuid);
      json.Key("name").TextOrNull(gpu.name);
      json.Key("serial").TextOrNull(gpu.serial);
      fields(item, true);
      json.Key("partitions").Array(items, [&](const Item& other) {
        const UsageAccount& part = account_of(other);
        if (part.gpu_uuid != gpu.gpu_uuid || part.partition_uuid.empty()) return;
        json.Object([&] {
          json.Field("uuid", part.partition_uuid);
          json.Key("profile").TextOrNull(part.profile);
          json.Field("gpu_instance", part.gpu_instance);
          fields(other, false);
        });
      });
    });
  }
}

void WriteGpus(JsonWriter& json, const UsageSummary& summary, bool was_held,
               const std::function<void()>& more_fields) {
  WriteGpusAndPartitions(
      json, std::span(summary.accounts), std::identity(),
      [&](const UsageAccount& account, bool as_gpu) {
        if (as_gpu) more_fields();
        const bool only_partitions = as_gpu && !account.partition_uuid.empty();
        WriteAccount(json, summary, only_partitions ? SumOfPartitions(summary, account) : account,
                     was_held);
      });
}

/// Writes the array "gpus", whose items `write_items` writes.
void WriteGpuArray(JsonWriter& json, const std::function<void()>& write_items) {
  json.Key("gpus").Array(std::array{write_items}, [](const auto& write) { write(); });
}

void WriteJob(JsonWriter& json, const Job& job) {
  const JobOverview overview = OverviewOf(job, "");
  WriteJobIdentity(json, overview);
  WriteSummary(json, job.summary, true);
  json.Field("idle_gpu_hours", overview.idle_gpu_hours.transform(Rounded));
  WriteTexts(json.Key("warnings"), WarningsAbout(job));
  json.Key("leftovers").Objects(job.leftovers, [&](const Process& p) { WriteProcess(json, p); });
}

/// Returns a document that has the node's heading, and then the fields that `body` writes.
template <typename Body>
std::string NodeDocument(const Node& node, Body body) {
  return JsonObject([&](JsonWriter& json) {
    WriteHeading(json, node);
    body(json);
  });
}

}  // namespace

double Rounded(double value) {
  return std::abs(value) < 1e6 ? std::round(value * 1e6) / 1e6 : std::round(value);
}

void WriteJobIdentity(JsonWriter& json, const JobOverview& job) {
  json.Field("id", job.id);
  json.Field("kind", EnumName(job.kind));
  json.Field("run", job.run);
  json.Key("name").TextOrNull(job.name);
  json.Key("user").TextOrNull(job.user);
  json.Field("uid", job.uid == kNoUid ? std::nullopt : std::optional(job.uid));
  json.Key("cluster").TextOrNull(job.labels.cluster);
  json.Key("account").TextOrNull(job.labels.account);
  json.Key("partition").TextOrNull(job.labels.partition);
  json.Key("namespace").TextOrNull(job.labels.pod_namespace);
  json.Key("workload").TextOrNull(job.labels.workload);
  json.Field("state", EnumName(job.state));
}

void WriteGap(JsonWriter& json, const Gap& gap) {
  json.Field("start", FormatTime(gap.start));
  json.Field("end", FormatTime(gap.end));
  json.Field("cause", EnumName(gap.cause));
}

void WriteCpuUsage(JsonWriter& json, const CpuUsage& cpu) {
  json.Field("seconds", Rounded(cpu.seconds));
  json.Field("cpu_seconds", Rounded(cpu.cpu_seconds));
  json.Field("limit_cores", cpu.limit_cores.transform(Rounded));
  json.Field("throttled_seconds", cpu.throttled_seconds.transform(Rounded));
  json.Field("io_wait_seconds", cpu.io_wait_seconds.transform(Rounded));
}

void WriteHeldGpus(JsonWriter& json, const UsageSummary& summary,
                   const std::function<void()>& more_fields) {
  WriteGpus(json, summary, true, more_fields);
}

void WriteSummary(JsonWriter& json, const UsageSummary& summary, bool was_held) {
  json.Field("start", FormatTime(summary.start));
  json.Field("end", FormatTime(summary.end));
  json.Field("seconds", Rounded(summary.seconds));
  if (was_held) json.Field("gpu_hours", GpuHours(summary));
  json.Field("energy_joules", EnergyOf(summary).transform(Rounded));
  WriteGpuArray(json, [&] { WriteGpus(json, summary, was_held, [] {}); });
  json.Field("fault_count", summary.fault_count);
  json.Key("faults").Objects(summary.faults, [&](const Event& event) { WriteEvent(json, event); });
  if (!was_held) return;
  json.Field("faults_unknown", summary.faults_unknown);
  WriteTexts(json.Key("notes"), NotesOn(summary, FormatTime));
  json.Key("gaps").Objects(summary.gaps, [&](const Gap& gap) { WriteGap(json, gap); });
  json.Key("cpu");
  summary.cpu.seconds > 0 ? json.Object([&] { WriteCpuUsage(json, summary.cpu); }) : json.Null();
  WriteConclusion(json, ConclusionOf(summary));
}

std::string StatsJson(const Node& node, const UsageSummary& summary, std::string_view store_error,
                      std::optional<WallTime> as_of) {
  return NodeDocument(node, [&](JsonWriter& json) {
    if (as_of) json.Field("as_of", FormatTime(*as_of));
    json.Key("store_error").TextOrNull(store_error);
    WriteSummary(json, summary, false);
  });
}

std::string JobJson(const Node& node, const Job& job) {
  return NodeDocument(node, [&](JsonWriter& json) { WriteJob(json, job); });
}

std::string JobsJson(const Node& node, std::span<const Job> jobs, std::string_view store_error) {
  return NodeDocument(node, [&](JsonWriter& json) {
    json.Key("store_error").TextOrNull(store_error);
    json.Key("jobs").Objects(jobs, [&](const Job& job) { WriteJob(json, job); });
  });
}

std::string HistoryJson(const Node& node, const UsageSummary& span, Resolution resolution,
                        std::span<const UsageSeries> all, std::span<const Metric> metrics,
                        std::string_view store_error) {
  return NodeDocument(node, [&](JsonWriter& json) {
    json.Key("store_error").TextOrNull(store_error);
    json.Field("start", FormatTime(span.start));
    json.Field("end", FormatTime(span.end));
    json.Field("resolution", EnumName(resolution));
    const auto write_points = [&](const UsageSeries& series, bool as_gpu) {
      const bool only_partitions = as_gpu && !series.account.partition_uuid.empty();
      json.Key("points").Objects(
          only_partitions ? std::span<const Usage>() : series.points, [&](const Usage& point) {
            json.Field("start", FormatTime(point.first));
            json.Field("end", FormatTime(point.last));
            json.Field("seconds", Rounded(point.seconds));
            json.Field("energy_joules", point.totals[UsageTotal::kEnergy].transform(Rounded));
            WriteStatistics(json, point, metrics, false);
          });
    };
    WriteGpuArray(json, [&] {
      WriteGpusAndPartitions(json, all, std::mem_fn(&UsageSeries::account), write_points);
    });
  });
}

}  // namespace gpuward::api
