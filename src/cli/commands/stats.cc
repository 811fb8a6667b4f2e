#include "api/usage_documents.h"
#include "cli/commands/commands.h"
#include "cli/commands/period.h"
#include "cli/render/report.h"
#include "cli/source/gpu_selection.h"

namespace gpuward::cli {

Result<ExitStatus> Stats(const CommonOptions& common, const PeriodOptions& period) {
  api::QueryParameters parameters = TRY(ParametersOf(period));
  GpuSelection selection = TRY(GpuSelection::OpenForHistory(common));
  const Node node = TRY(selection.Read());
  if (node.source == SnapshotOrigin::kOnDemand) {
    Warn(
        "warning: no agent is running, so there is no history; start one with `gpuward agent "
        "--background`");
  }
  wire::UsageReply reply =
      TRY(selection.Agent().Get(api::kStatsRoute, selection.WithGpus(std::move(parameters))));
  UsageSummary& summary = reply.summary;
  summary.faults_unknown = !reply.warning.empty() || node.source == SnapshotOrigin::kOnDemand;
  const Terminal terminal = Terminal::OfStdout();
  return PrintQueryResult(common.json ? api::StatsJson(node, summary, reply.warning)
                                      : ReportTitle(node, ShowSpan(summary), terminal) +
                                            ShowSummary(summary, false, terminal),
                          "history", reply.warning);
}

}  // namespace gpuward::cli
