#include "api/usage_shapes.h"
#include "cli/commands.h"
#include "cli/period.h"
#include "cli/report.h"
#include "cli/selection.h"

namespace gpuward::cli {

Result<ExitStatus> Stats(const Invocation& invocation, const Period& period) {
  api::Parameters parameters = TRY(ParametersOf(period));
  Selection selection = TRY(Selection::Open(invocation));
  const Node node = TRY(selection.Read());
  if (node.source == Source::kOnDemand) {
    Warn(
        "warning: no agent is running, so there is no history; start one with `gpuward agent "
        "--background`");
  }
  const Summary summary =
      TRY(selection.Agent().Ask(api::kStatsRoute, selection.WithGpus(std::move(parameters))))
          .summary;
  if (invocation.json) return Print(api::StatsJson(node, summary));
  const Terminal terminal = Terminal::OfStdout();
  return Print(Title(node, ShowSpan(summary), terminal) + ShowSummary(summary, false, terminal));
}

}  // namespace gpuward::cli
