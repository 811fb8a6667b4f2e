#include "api/usage_documents.h"
#include "cli/commands/commands.h"
#include "cli/commands/period.h"
#include "cli/render/report.h"

namespace gpuward::cli {

Result<ExitStatus> Stats(NodeSource& source, const PeriodOptions& period) {
  const api::QueryParameters parameters = TRY(ParametersOf(period));
  std::vector<NodeStats> all(TRY(source.SelectNodes()));
  const auto read = [&](NodeClient& client, std::size_t position) -> Result<NodeResult> {
    auto& [node, reply] = all[position] = TRY(client.ReadStats(parameters));
    reply.summary.faults_unknown =
        !reply.warning.empty() || node.source == SnapshotOrigin::kOnDemand;
    return NodeResult{
        node.name, {}, api::StatsJson(node, reply.summary, reply.warning, reply.as_of)};
  };
  const std::vector<NodeResult> results = source.ForEachNode(read, false);

  const Terminal terminal = Terminal::OfStdout();
  std::string text;
  for (const auto& [node, reply] : all) {
    if (node.name.empty()) continue;
    text += (text.empty() ? "" : "\n") + ReportTitle(node, ShowSpan(reply.summary), terminal) +
            ShowSummary(reply.summary, false, terminal);
  }
  ExitStatus status = TRY(source.PrintResults(results, text));
  for (const auto& [node, reply] : all) {
    if (reply.as_of)
      Warn(DescribeStoredAnswer(node.name, *reply.as_of) +
           ", which have only whole UTC days, for 31 days");
    if (reply.warning.empty()) continue;
    Warn((source.IsFleet() ? node.name + ": " : "") + DescribeIncomplete("history", reply.warning));
    status = ExitStatus::kFailed;
  }
  return status;
}

}  // namespace gpuward::cli
