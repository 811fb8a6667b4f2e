#include "api/record_documents.h"

#include <algorithm>
#include <ranges>

#include "api/diagnosis_documents.h"
#include "api/health_documents.h"
#include "api/response.h"
#include "api/text_array.h"
#include "api/usage_documents.h"
#include "base/formats/csv.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "model/host_ranges.h"
#include "usage/notes.h"

namespace gpuward::api {
namespace {

/// Figures by their names, which are the same in JSON and in CSV.
using Figures = std::vector<std::pair<std::string_view, std::optional<double>>>;

Figures FiguresOf(const JobOverview& job) {
  return {{"seconds", job.Seconds()},
          {"gpu_count", job.devices},
          {"gpu_hours", job.gpu_hours},
          {"idle_gpu_hours", job.idle_gpu_hours},
          {"utilization_ratio", job.mean_utilization},
          {"peak_memory_bytes", job.peak_memory_bytes},
          {"energy_joules", job.energy_joules},
          {"fault_count", static_cast<double>(job.fault_count)}};
}

Figures FiguresOf(const UsageRow& row, bool with_cost, bool with_capacity) {
  Figures figures{{"gpu_hours", row.GpuHours()},
                  {"idle_gpu_hours", row.IdleGpuHours()},
                  {"utilization_ratio", row.MeanUtilization()},
                  {"sm_active_ratio", row.MeanSmActivity()},
                  {"energy_joules", row.Energy()},
                  {"coverage_ratio", row.Coverage()}};
  if (with_cost) figures.emplace_back("cost", row.cost);
  if (!with_capacity) return figures;
  figures.insert(figures.end(),
                 {{"free_gpu_hours", row.free_gpu_seconds / 3600},
                  {"out_of_service_gpu_hours", row.out_of_service_gpu_seconds / 3600},
                  {"unobserved_gpu_hours", row.unobserved_gpu_seconds / 3600},
                  {"unused_energy_joules", row.unused_energy_joules}});
  return figures;
}

void WriteFigures(JsonWriter& json, const Figures& figures) {
  for (const auto& [name, value] : figures) json.Field(name, value.transform(Rounded));
}

std::string CsvHeading(std::vector<std::string_view> texts, const Figures& figures) {
  for (const auto& [name, value] : figures) texts.push_back(name);
  return Join(texts, ",") + '\n';
}

std::string CsvRow(const std::vector<std::string>& texts, const Figures& figures) {
  std::vector<std::string> cells;
  cells.reserve(texts.size() + figures.size());
  for (const std::string& text : texts) cells.push_back(CsvText(text));
  for (const auto& [name, value] : figures) cells.push_back(CsvNumber(value.transform(Rounded)));
  return Join(cells, ",") + '\n';
}

void WriteOverview(JsonWriter& json, const JobOverview& job) {
  WriteJobIdentity(json, job);
  json.Field("simulated", job.simulated);
  json.Field("start", FormatTime(job.start));
  json.Field("end", FormatTime(job.end));
  WriteTexts(json.Key("nodes"), job.nodes);
  json.Field("host_list", FoldHostNames(job.nodes));
  WriteFigures(json, FiguresOf(job));
}

/// Writes one array of the items of all parts, and adds to each item the name of its node.
template <typename ItemsOf, typename Fields>
void WriteItemsOfParts(JsonWriter& json, const FleetJob& job, ItemsOf items_of, Fields fields) {
  json.Array(job.parts, [&](const JobPart& part) {
    for (const auto& item : items_of(part.job)) {
      json.Object([&] {
        json.Field("node", part.node);
        fields(item);
      });
    }
  });
}

}  // namespace

std::string JobListJson(const FleetJobList& list) {
  return JsonObject([&](JsonWriter& json) {
    WriteTexts(json.Key("incomplete_nodes"), list.incomplete_nodes);
    std::vector<std::string> notes;
    if (!list.incomplete_nodes.empty())
      notes.push_back(DescribeIncompleteNodes(list.incomplete_nodes));
    WriteTexts(json.Key("notes"), notes);
    json.Key("jobs").Objects(list.jobs, [&](const JobOverview& job) { WriteOverview(json, job); });
  });
}

std::string JobListCsv(std::span<const JobOverview> jobs) {
  std::string text =
      CsvHeading({"id", "run", "kind", "name", "user", "cluster", "account", "partition",
                  "namespace", "workload", "state", "nodes", "simulated", "start", "end"},
                 FiguresOf(JobOverview()));
  for (const JobOverview& job : jobs) {
    const JobLabels& labels = job.labels;
    text +=
        CsvRow({job.id, std::to_string(job.run), std::string(EnumName(job.kind)), job.name,
                job.user, labels.cluster, labels.account, labels.partition, labels.pod_namespace,
                labels.workload, std::string(EnumName(job.state)), FoldHostNames(job.nodes),
                job.simulated ? "true" : "false", FormatTime(job.start), FormatTime(job.end)},
               FiguresOf(job));
  }
  return text;
}

std::string FleetJobJson(const FleetJob& job) {
  return JsonObject([&](JsonWriter& json) {
    WriteOverview(json, job.overview);
    WriteTexts(json.Key("incomplete_nodes"), job.incomplete_nodes);
    json.Field("other_matches", job.other_matches);
    WriteTexts(json.Key("notes"), NotesOn(job, FormatTime));
    WriteTexts(json.Key("warnings"), WarningsAbout(job));
    json.Key("parts").Objects(job.parts, [&](const JobPart& part) {
      json.Field("node", part.node);
      json.Field("start", FormatTime(part.job.summary.start));
      json.Field("end", FormatTime(part.job.summary.end));
      json.Field("state", EnumName(part.job.state));
    });
    json.Key("gpus").Array(job.parts, [&](const JobPart& part) {
      WriteHeldGpus(json, part.job.summary, [&] { json.Field("node", part.node); });
    });
    WriteItemsOfParts(
        json.Key("faults"), job, [](const Job& part) { return std::span(part.summary.faults); },
        [&](const Event& event) { WriteEvent(json, event); });
    WriteItemsOfParts(
        json.Key("gaps"), job, [](const Job& part) { return std::span(part.summary.gaps); },
        [&](const Gap& gap) { WriteGap(json, gap); });
    WriteItemsOfParts(
        json.Key("leftovers"), job, [](const Job& part) { return std::span(part.leftovers); },
        [&](const Process& process) { json.Field("pid", process.pid); });
    WriteItemsOfParts(
        json.Key("cpus"), job,
        [](const Job& part) {
          return std::span(&part.summary.cpu, part.summary.cpu.seconds > 0 ? 1 : 0);
        },
        [&](const CpuUsage& cpu) { WriteCpuUsage(json, cpu); });
    WriteConclusion(json, ConclusionOf(job.parts));
  });
}

std::string UsageJson(const UsageReport& report) {
  const UsageQuery& query = report.query;
  return JsonObject([&](JsonWriter& json) {
    json.Field("simulated", report.simulated);
    json.Field("start", FormatTime(StartOf(query.first_day)));
    json.Field("end", FormatTime(StartOf(query.end_day)));
    json.Field("first_recorded_day", report.first_recorded_day.transform(FormatDay));
    json.Key("by").Array(query.by, [&](UsageKey key) { json.Value(EnumName(key)); });
    json.Key("currency").TextOrNull(report.currency);
    WriteTexts(json.Key("incomplete_nodes"), report.incomplete_nodes);
    json.Field("only_own", report.only_own);
    json.Key("store_error").TextOrNull(report.store_error);
    std::vector<std::string> notes = RemarksOnRows(report);
    std::ranges::move(NotesOn(report), std::back_inserter(notes));
    WriteTexts(json.Key("notes"), notes);
    json.Key("total").Object(
        [&] { WriteFigures(json, FiguresOf(report.total, report.has_prices, true)); });
    json.Key("rows").Objects(report.rows, [&](const UsageRow& row) {
      for (std::size_t i = 0; i < query.by.size(); ++i)
        json.Key(EnumName(query.by[i])).TextOrNull(row.keys[i]);
      WriteFigures(json, FiguresOf(row, report.has_prices, query.RowsHaveCapacity()));
    });
  });
}

std::string UsageCsv(const UsageReport& report) {
  const auto figures_of = [&](const UsageRow& row) {
    return FiguresOf(row, report.has_prices, report.query.RowsHaveCapacity());
  };
  const auto keys = report.query.by | std::views::transform(EnumName<UsageKey>);
  std::string text = CsvHeading({keys.begin(), keys.end()}, figures_of(report.total));
  for (const UsageRow& row : report.rows) text += CsvRow(row.keys, figures_of(row));
  return text;
}

}  // namespace gpuward::api
