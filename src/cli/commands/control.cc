// The commands that change GPUs or their health.

#include "api/health_documents.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/commands/commands.h"
#include "cli/commands/run_on_nodes.h"
#include "cli/render/health.h"
#include "cli/render/receipts.h"
#include "cli/render/report.h"
#include "cli/source/local_source.h"

namespace gpuward::cli {
namespace {

Result<Command> MakeCommand(const CommonOptions& common, const ControlOptions& options) {
  Command command{.id = RandomHex(8),
                  .gpus = Join(common.gpus, ","),
                  .instructions = options.instructions,
                  .force = options.force,
                  .dry_run = options.dry_run};
  if (options.timeout.empty()) return command;
  command.timeout = TRY(ParseDuration(options.timeout));
  if (command.timeout.count() == 0) return BadInput("--timeout must be from 1s to 10m");
  return command;
}

}  // namespace

Result<ExitStatus> Control(NodeSource& source, const CommonOptions& common,
                           const ControlOptions& options) {
  const Command command = TRY(MakeCommand(common, options));
  const auto [receipts, results] = TRY(RunOnEachNode(source, command));
  return source.PrintResults(results,
                             ShowChanges(receipts, source.IsFleet(), Terminal::OfStdout()));
}

Result<ExitStatus> ChangeHealth(NodeSource& source, const CommonOptions& common,
                                const ControlOptions& options) {
  if (source.IsFleet()) return Control(source, common, options);
  // On one node, the resulting health is more useful than the receipt.
  LocalAgent agent = TRY(LocalAgent::Open(common.flags, AgentKind::kPersistent));
  const Receipt receipt = TRY(RunOnLocalAgent(agent, TRY(MakeCommand(common, options))));
  TRY(CheckReceipt(receipt, false));
  if (receipt.outcome == Outcome::kUnchanged)
    Warn("there is nothing to accept: no GPU is missing, and no network port is down");
  const Node node = TRY(agent.ReadNewRound());
  return PrintChange(common.json ? api::HealthJson(node, false) : HealthText(node),
                     node.agent.store_error);
}

}  // namespace gpuward::cli
