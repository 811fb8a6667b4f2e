#include "api/record_documents.h"
#include "api/record_requests.h"
#include "base/text/strings.h"
#include "cli/commands/commands.h"
#include "cli/render/usage_report.h"
#include "usage/notes.h"
#include "wire/records/shared_records.h"

namespace gpuward::cli {

Result<ExitStatus> ReportUsage(NodeSource& source, const CommonOptions& common,
                               const UsageOptions& options, const PeriodOptions& period) {
  api::QueryParameters parameters;
  bool is_widened = false;
  for (const auto& [name, text] : {std::pair("since", period.since), {"until", period.until}}) {
    if (text.empty()) continue;
    const WallTime now = std::chrono::system_clock::now();
    const Result<WallTime> time = api::ParseUsageTime(text, now);
    if (!time)
      return BadInput(fmt::format("--{}: {}", name, time.error().message), time.error().hint);
    is_widened = is_widened || (*time != StartOf(DayOf(*time)) && *time != now);
    parameters.emplace_back(name, FormatTime(*time));
  }
  if (!options.month.empty()) parameters.emplace_back("month", options.month);
  for (const std::string& keys : options.by) parameters.emplace_back("by", keys);

  const std::optional<UsageReport> report =
      wire::DecodeUsageReport(TRY(source.Query(api::kUsageRoute, parameters)));
  if (!report) return Fail(ErrorCode::kBadAnswer, "the answer is damaged");
  if (is_widened)
    Warn("usage is kept by UTC day, so this report covers " + ShowDays(report->query));
  if (options.csv) {
    if (report->simulated) Warn("these figures are from simulated GPUs");
    for (const std::string& note : NotesOn(*report)) Warn(note);
    TRY(Print(api::UsageCsv(*report)));
  } else {
    const std::string subject = source.IsFleet() ? Join(common.nodes, ",") : "this node";
    TRY(Print(common.json ? api::UsageJson(*report)
                          : ShowUsageReport(*report, subject, Terminal::OfStdout())));
  }
  if (report->store_error.empty()) return ExitStatus::kDone;
  return Fail("this report is incomplete, because some use cannot be stored or read: " +
              report->store_error);
}

}  // namespace gpuward::cli
