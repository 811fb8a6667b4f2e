#include <algorithm>
#include <thread>

#include "api/gpu_documents.h"
#include "base/formats/csv.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "cli/commands/commands.h"
#include "cli/render/gpu_table.h"
#include "cli/source/gpu_selection.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// This is well within the 5 s after which an unused on-demand agent exits.
constexpr auto kKeepAliveInterval = 2s;

constexpr std::array kDefaultCsvMetrics{
    Metric::kUtilization, Metric::kSmActive, Metric::kMemoryUsed, Metric::kMemoryTotal,
    Metric::kTemperature, Metric::kPower,    Metric::kEnergy,     Metric::kCoreClock};

Result<std::vector<Metric>> ChosenMetrics(const std::vector<std::string>& names) {
  std::vector<Metric> metrics;
  std::vector<std::string_view> keys;
  for (const MetricInfo& metric : Catalogue()) keys.push_back(metric.key);
  for (const std::string& name : names) {
    if (name == "all") {
      for (const MetricInfo& metric : Catalogue()) metrics.push_back(metric.id);
    } else if (const MetricInfo* metric = FindMetric(Trim(name))) {
      metrics.push_back(metric->id);
    } else {
      return BadInput("--metrics: there is no metric " + Quoted(name),
                      fmt::format("the nearest is {}; `gpuward explain` lists them all",
                                  ClosestMatch(name, keys)));
    }
  }
  return metrics;
}

std::string CsvHeader(std::span<const Metric> metrics) {
  std::string header = "time,node,simulated,gpu,uuid,partition_uuid,name,health,allocation";
  for (const Metric metric : metrics) header.append(",").append(InfoOf(metric).key);
  return header + '\n';
}

/// A missing value is an empty cell.
std::string CsvRows(const Node& node, std::span<const Metric> metrics) {
  std::string text;
  for (const Gpu& gpu : node.gpus) {
    const auto row = [&](std::string_view partition, std::string_view name, Allocation allocation,
                         const Readings& readings) {
      text += fmt::format("{},{},{},{},{},{},{},{},{}", FormatTime(node.time), CsvText(node.name),
                          !node.simulation.empty(), gpu.index ? ShowIndex(gpu) : "",
                          CsvText(gpu.identity.uuid), CsvText(partition), CsvText(name),
                          EnumName(gpu.health), EnumName(allocation));
      for (const Metric metric : metrics) {
        text += ',';
        if (readings[metric]) AppendNumber(text, *readings[metric]);
      }
      text += '\n';
    };
    row("", gpu.identity.name, gpu.allocation, gpu.sample.readings);
    for (const Partition& p : gpu.sample.partitions)
      row(p.uuid, p.profile, p.allocation, p.readings);
  }
  return text;
}

/// On a terminal each frame overwrites the previous one, so nothing has to be restored on exit.
std::string TableFrame(const Node& node, std::span<const Metric> metrics) {
  Terminal terminal = Terminal::OfStdout();
  const std::string time = terminal.Wrap(FormatTime(node.time), TextStyle::kDim);
  if (!terminal.interactive) return time + RenderGpuList(node, terminal, metrics) + '\n';
  terminal.rows = std::max<std::size_t>(terminal.rows - 1, 1);
  const std::string screen = time + RenderGpuList(node, terminal, metrics);
  std::vector<std::string_view> lines = Split(screen, '\n');
  lines.resize(std::min(lines.size() - 1, terminal.rows));
  return "\x1b[H\x1b[K" + Join(lines, "\n\x1b[K") + "\n\x1b[J";
}

Result<> SleepUntil(Clock::time_point time, GpuSelection& selection) {
  while (Clock::now() + kKeepAliveInterval < time) {
    std::this_thread::sleep_for(kKeepAliveInterval);
    TRY(selection.Read());
  }
  std::this_thread::sleep_until(time);
  return {};
}

}  // namespace

Result<ExitStatus> Watch(const CommonOptions& common, const WatchOptions& options) {
  if (common.json && !options.format.empty() && options.format != "json")
    return BadInput("--json excludes --format " + options.format, "give only one of them");
  const std::string format = common.json ? "json" : options.format;
  std::vector<Metric> metrics = TRY(ChosenMetrics(options.metrics));
  if (format == "json" && !metrics.empty())
    return BadInput("--metrics is for tables and CSV: JSON always has every metric");
  if (format == "csv" && metrics.empty())
    metrics.assign(kDefaultCsvMetrics.begin(), kDefaultCsvMetrics.end());

  GpuSelection selection = TRY(GpuSelection::Open(common));
  const auto interval = selection.Settings().interval;
  Clock::time_point next;
  for (std::uint64_t shown = 0; shown != options.count; ++shown) {
    TRY(SleepUntil(next, selection));
    const Node node = TRY(selection.Read());
    // Keep to the schedule, unless the loop has fallen a whole interval behind.
    next = next + interval > Clock::now() ? next + interval : Clock::now() + interval;
    if (format == "csv") {
      TRY(Print((shown == 0 ? CsvHeader(metrics) : "") + CsvRows(node, metrics)));
    } else {
      TRY(Print(format == "json" ? api::GpusJson(node, SinceBoot()) : TableFrame(node, metrics)));
    }
  }
  return ExitStatus::kDone;
}

}  // namespace gpuward::cli
