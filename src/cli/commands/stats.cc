#include "api/usage_shapes.h"
#include "cli/commands/commands.h"
#include "cli/commands/period.h"
#include "cli/render/report.h"
#include "cli/source/gpu_selection.h"

namespace gpuward::cli {

Result<ExitStatus> Stats(const Invocation& invocation, const Period& period) {
  api::Parameters parameters = TRY(ParametersOf(period));
  Selection selection = TRY(Selection::OpenForHistory(invocation));
  const Node node = TRY(selection.Read());
  if (node.source == Source::kOnDemand) {
    Warn(
        "warning: no agent is running, so there is no history; start one with `gpuward agent "
        "--background`");
  }
  wire::UsageReply records =
      TRY(selection.Agent().Ask(api::kStatsRoute, selection.WithGpus(std::move(parameters))));
  UsageSummary& summary = records.summary;
  summary.faults_unknown = !records.warning.empty() || node.source == Source::kOnDemand;
  const Terminal terminal = Terminal::OfStdout();
  return PrintAnswer(invocation.json ? api::StatsJson(node, summary, records.warning)
                                     : Title(node, ShowSpan(summary), terminal) +
                                           ShowSummary(summary, false, terminal),
                     "history", records);
}

}  // namespace gpuward::cli
