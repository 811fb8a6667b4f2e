#include "cli/render/diag_report.h"

#include <algorithm>

#include "base/text/strings.h"
#include "base/time/elapsed_text.h"
#include "base/time/timestamp.h"
#include "cli/render/diag_problems.h"
#include "cli/render/table.h"
#include "cli/render/units.h"

namespace gpuward::cli {
namespace {

constexpr std::size_t kMaxColumns = 100;

struct SpeedColumn {
  DiagTest test;
  std::string_view heading;
  std::string_view unit;
  double scale;
};

constexpr auto kSpeedColumns = std::to_array<SpeedColumn>({
    {DiagTest::kMemoryBandwidth, "Memory", "GB/s", 1e9},
    {DiagTest::kHostToGpu, "To GPU", "GB/s", 1e9},
    {DiagTest::kGpuToHost, "To host", "GB/s", 1e9},
    {DiagTest::kGpuToGpu, "To peer", "GB/s", 1e9},
    {DiagTest::kFp64Speed, "FP64", "TFLOPS", 1e12},
    {DiagTest::kFp32Speed, "FP32", "TFLOPS", 1e12},
    {DiagTest::kTensorSpeed, "Tensor", "TFLOPS", 1e12},
});

bool IsSimulated(const DiagReport& report) { return !report.simulation.empty(); }

std::string Headline(const DiagResults& results) {
  const std::vector<DiagReport>& reports = results.reports;
  const std::size_t untested = results.untested.size();
  const Verdict verdict = VerdictOf(results);
  const bool is_running = std::ranges::any_of(reports, [](const auto& r) { return !r.ended_at; });
  std::vector<std::string> parts;
  if (!reports.empty()) {
    const std::string counts = CountVerdicts(reports);
    parts.push_back(fmt::format(
        "{} on {}{}{}", CountDevices(reports),
        reports.size() == 1 ? reports.front().node : fmt::format("{} nodes", reports.size()),
        counts.empty() ? "" : ": ", counts));
  }
  if (untested > 0)
    parts.push_back(fmt::format("{} node{} not tested", untested, untested == 1 ? "" : "s"));
  return fmt::format(
      "{}: {}{}",
      is_running && verdict != Verdict::kFail ? "RUNNING" : Upper(VerdictWords(verdict)),
      Join(parts, "; "), std::ranges::any_of(reports, IsSimulated) ? " (simulated)" : "");
}

double SecondsTaken(const DiagReport& report) {
  return report.ended_at ? Seconds(*report.ended_at - report.started_at) : 0;
}

std::string Subtitle(std::span<const DiagReport> reports) {
  const DiagReport& first = reports.front();
  const double seconds = SecondsTaken(std::ranges::max(reports, {}, SecondsTaken));
  return fmt::format("Run {} ({}) started at {}{}", first.id, ScopeOf(first),
                     FormatLocalTime(first.started_at),
                     first.ended_at ? ", and took " + FormatElapsed(seconds) : "");
}

/// Returns the device's slowest result in the test, or null if it has no speed.
const TestResult* SlowestOf(const DeviceDiagnosis& device, DiagTest test) {
  const TestResult* slowest = nullptr;
  for (const TestResult& result : device.tests) {
    if (result.test != test || !result.measured || result.unit == DiagUnit::kErrors) continue;
    if (!slowest || *result.measured < *slowest->measured) slowest = &result;
  }
  return slowest;
}

TableCell SpeedCell(const DeviceDiagnosis& device, const SpeedColumn& column) {
  const TestResult* result = SlowestOf(device, column.test);
  if (!result) return {"-"};
  const double value = *result->measured / column.scale;
  return {value >= 99.95 ? fmt::format("{:.0f}", value) : fmt::format("{:#.3g}", value),
          result->verdict == Verdict::kPass ? TextStyle::kNone : StyleOf(result->verdict)};
}

std::vector<SpeedColumn> MeasuredColumns(std::span<const DiagReport> reports) {
  std::vector<SpeedColumn> columns;
  std::ranges::copy_if(kSpeedColumns, std::back_inserter(columns), [&](const SpeedColumn& column) {
    return std::ranges::any_of(reports, [&](const DiagReport& report) {
      return std::ranges::any_of(report.devices, [&](const DeviceDiagnosis& device) {
        return SlowestOf(device, column.test) != nullptr;
      });
    });
  });
  return columns;
}

/// A partition is named by its type and the start of its UUID, as in messages.
std::string NameCell(const DeviceDiagnosis& device) {
  if (!device.IsPartition()) return device.name;
  const std::string name = DisplayName(device);
  return name.substr(name.find("'s ") + 3);
}

std::string DeviceTable(const DiagResults& results, Terminal terminal) {
  const std::vector<SpeedColumn> speeds = MeasuredColumns(results.reports);
  std::vector<TableColumn> columns{{.heading = "Node", .hide_if_empty = true},
                                   {"GPU"},
                                   {.heading = "Name", .drop_priority = 1, .min_width = 12},
                                   {"Verdict"}};
  std::vector<TableCell> units(columns.size());
  for (const SpeedColumn& speed : speeds) {
    columns.push_back({.heading = std::string(speed.heading), .right_aligned = true});
    units.push_back({std::string(speed.unit), TextStyle::kDim});
  }
  TextTable table(std::move(columns));
  if (!speeds.empty()) table.Add(std::move(units));
  bool has_rows = false;
  for (const DiagReport& report : results.reports) {
    for (const DeviceDiagnosis& device : report.devices) {
      const Verdict verdict = VerdictSoFar(report, device);
      std::vector<TableCell> row{{results.HasSeveralNodes() ? report.node : ""},
                                 {device.index ? std::to_string(*device.index) : "-"},
                                 {NameCell(device)},
                                 {VerdictWords(verdict), StyleOf(verdict)}};
      for (const SpeedColumn& speed : speeds) row.push_back(SpeedCell(device, speed));
      table.Add(std::move(row));
      has_rows = true;
    }
  }
  if (terminal.columns == SIZE_MAX)
    terminal.columns = kMaxColumns + (results.HasSeveralNodes() ? kMaxColumns : 0);
  return has_rows ? table.Render(terminal) : "";
}

std::string UntestedNodesText(const DiagResults& results, const Terminal& terminal) {
  std::map<std::string, std::vector<std::string>> nodes_of_reason;
  for (const DiagReport& report : results.reports) {
    if (report.devices.empty()) nodes_of_reason["there is no GPU to test"].push_back(report.node);
  }
  for (const auto& [name, error] : results.untested) {
    std::string reason = MessageWithHint(error);
    if (reason.starts_with(name + ' ')) reason.replace(0, name.size(), "the node");
    nodes_of_reason[reason].push_back(name);
  }
  std::string text;
  for (const auto& [reason, nodes] : nodes_of_reason) {
    text += terminal.Wrap(fmt::format("{}  not tested  {}", NameNodes(nodes), reason),
                          StyleOf(Verdict::kNotTested), 4);
  }
  return text;
}

}  // namespace

std::string DiagText(const DiagResults& results, bool verbose, const Terminal& terminal) {
  Terminal prose = terminal;
  prose.columns = std::min(terminal.columns, kMaxColumns);
  std::string heading = prose.Wrap(Headline(results), TextStyle::kBold);
  if (!results.reports.empty()) heading += prose.Wrap(Subtitle(results.reports), TextStyle::kDim);
  std::vector<std::string> sections{
      std::move(heading), DeviceTable(results, terminal),
      verbose ? DiagEveryTestText(results, prose) : "",
      DiagProblemsText(results, prose) + UntestedNodesText(results, prose),
      verbose ? "" : DiagSkippedText(results, prose)};
  std::erase(sections, "");
  return Join(sections, "\n");
}

std::string DiagHistoryText(std::span<const DiagReport> runs, bool with_node,
                            const Terminal& terminal) {
  if (runs.empty()) return "No run is stored.\n";
  TextTable table({{"Started"},
                   {.heading = "Node", .hide_if_empty = true},
                   {"ID"},
                   {.heading = "Tests", .drop_priority = 1},
                   {.heading = "Took", .right_aligned = true, .drop_priority = 2},
                   {"Verdict"},
                   {"GPUs"}});
  for (const DiagReport& run : runs) {
    const Verdict verdict = VerdictOf(run);
    table.Add(
        {{FormatLocalTime(run.started_at)},
         {with_node ? run.node : ""},
         {run.id},
         {ScopeOf(run)},
         {run.ended_at ? FormatElapsed(SecondsTaken(run)) : "-"},
         run.ended_at ? TableCell{VerdictWords(verdict), StyleOf(verdict)} : TableCell{"running"},
         {CountVerdicts({&run, 1})}});
  }
  return table.Render(terminal) +
         (std::ranges::any_of(runs, IsSimulated) ? "The GPUs are simulated.\n" : "");
}

}  // namespace gpuward::cli
