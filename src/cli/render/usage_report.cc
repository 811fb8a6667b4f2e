#include "cli/render/usage_report.h"

#include "base/text/strings.h"
#include "base/time/elapsed_text.h"
#include "cli/render/gpu_table.h"
#include "cli/render/report.h"
#include "cli/render/table.h"
#include "cli/render/units.h"
#include "model/model_name.h"
#include "usage/notes.h"

namespace gpuward::cli {
namespace {

std::string ShowCost(double cost) { return fmt::format("{:.2f}", cost); }

std::vector<TableColumn> ColumnsOf(const UsageReport& report) {
  std::vector<TableColumn> columns;
  columns.reserve(report.query.by.size());
  for (const UsageKey key : report.query.by)
    columns.push_back({Upper(EnumName(key)), false, 0, 16});
  columns.insert(columns.end(), {{"GPU-HOURS", true},
                                 {"IDLE HOURS", true},
                                 {"UTIL", true, 2},
                                 {"SM", true, 4},
                                 {"ENERGY", true, 1},
                                 {"COVERED", true, 3}});
  if (report.has_prices)
    columns.push_back({report.currency.empty() ? "COST" : "COST " + report.currency, true});
  if (report.query.RowsHaveCapacity())
    columns.insert(columns.end(), {{"FREE", true, 2}, {"OUT OF SERVICE", true, 2}});
  return columns;
}

std::vector<TableCell> RowOf(const UsageReport& report, const UsageRow& row, TextStyle style) {
  std::vector<TableCell> cells;
  const auto add = [&](std::optional<double> figure, std::string (*show)(double)) {
    cells.push_back({figure.transform(show).value_or("-"), style});
  };
  cells.reserve(row.keys.size());
  for (std::size_t i = 0; const std::string& key : row.keys) {
    const bool is_model = report.query.by[i++] == UsageKey::kModel;
    const std::string text = is_model ? ShortModelName(key) : key;
    cells.push_back({text.empty() ? "-" : text, style});
  }
  add(row.GpuHours(), FormatHours);
  add(row.IdleGpuHours(), FormatHours);
  add(row.MeanUtilization(), ShowRatio);
  add(row.MeanSmActivity(), ShowRatio);
  add(row.Energy(), ShowEnergy);
  add(row.Coverage(), ShowRatio);
  if (report.has_prices) add(row.cost, ShowCost);
  if (report.query.RowsHaveCapacity()) {
    add(row.free_gpu_seconds / 3600, FormatHours);
    add(row.out_of_service_gpu_seconds / 3600, FormatHours);
  }
  return cells;
}

}  // namespace

std::string ShowDays(const UsageQuery& query) {
  const std::string first = FormatDay(query.first_day);
  return query.end_day - query.first_day <= 1 ? first
                                              : first + " to " + FormatDay(query.end_day - 1);
}

std::string ShowUsageReport(const UsageReport& report, std::string_view subject,
                            const Terminal& terminal) {
  std::string text = ReportTitle(subject, fmt::format("usage, {} UTC", ShowDays(report.query)),
                                 report.simulated, terminal);
  TextTable table(ColumnsOf(report));
  for (const UsageRow& row : report.rows) table.Add(RowOf(report, row, TextStyle::kNone));
  UsageRow total = report.total;
  total.keys.assign(report.query.by.size(), " ");
  if (!total.keys.empty()) total.keys.front() = "In all";
  table.Add(RowOf(report, total, TextStyle::kBold));
  text += report.rows.empty() ? "No use is recorded.\n" : table.Render(terminal);
  for (const std::string& line : RemarksOnRows(report)) text += terminal.Wrap(line);
  for (const std::string& note : NotesOn(report)) text += terminal.Wrap(note, TextStyle::kDim);
  return text;
}

}  // namespace gpuward::cli
