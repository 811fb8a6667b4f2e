#include "cli/commands/repair/repair.h"

#include <algorithm>
#include <thread>

#include "api/repair_documents.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "cli/commands/commands.h"
#include "cli/commands/diag/stop_signals.h"
#include "cli/commands/repair/repair_progress.h"
#include "cli/commands/run_on_nodes.h"
#include "cli/render/receipts.h"
#include "cli/render/repairs.h"
#include "cli/source/outages.h"
#include "model/host_ranges.h"
#include "wire/fleet/repairs.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kLocalPollPeriod = 200ms;
constexpr std::chrono::milliseconds kFleetPollPeriod = 1s;

Result<> RequireGpus(const CommonOptions& common, std::string_view command) {
  if (!common.gpus.empty()) return {};
  return BadInput("no GPU is named", fmt::format("write it like `gpuward {} --gpu 2`", command));
}

Result<RepairList> ReadRepairs(NodeSource& source) {
  return wire::DecodeRepairList(TRY(source.Query(api::kRepairsRoute, {})));
}

Result<ExitStatus> PrintRepairs(const RepairList& list, const CommonOptions& common) {
  return Print(common.json
                   ? api::RepairsJson(list)
                   : ShowRepairs(list.repairs, common.TargetsFleet(), Terminal::OfStdout()));
}

/// Returns the text that selects the user's nodes again, in a command that can be pasted.
std::string NodeOptionOf(const CommonOptions& common) {
  return common.nodes.empty() ? "" : fmt::format(" --node '{}'", Join(common.nodes, ","));
}

std::string HowToGoOn(const CommonOptions& common) {
  return fmt::format(
      "`gpuward repair list{0}` shows its step, and `gpuward repair cancel --gpu '{1}'{0}` cancels "
      "it",
      NodeOptionOf(common), Join(common.gpus, ","));
}

/// Fails if it has to stop before every repair is over.
Result<> Follow(NodeSource& source, const CommonOptions& common, RepairProgress& progress) {
  const auto say = [&](const std::string& line) {
    if (!common.json) Warn(line);
  };
  for (bool is_away = false;;) {
    const Result<RepairList> list = ReadRepairs(source);
    if (list) {
      for (const ListedRepair& news : progress.Update(*list, SinceBoot()))
        say(DescribeRepairStep(news, source.IsFleet()));
    } else if (IsWorthWaitingOut(list.error())) {
      progress.NoteOutage();
      if (!is_away)
        say(fmt::format("waiting for the {} to answer again: {}",
                        source.IsFleet() ? "server" : "agent", list.error().message));
    } else {
      return Fail("the repair goes on, but cannot be followed: " + list.error().message,
                  HowToGoOn(common));
    }
    is_away = !list;
    if (progress.IsOver()) return {};
    if (StopSignalReason()) return Fail("the repair goes on by itself", HowToGoOn(common));
    std::this_thread::sleep_for(source.IsFleet() ? kFleetPollPeriod : kLocalPollPeriod);
  }
}

/// Reports the nodes that have refused the command, and returns whether there are any.
bool WarnOfRefusals(const std::vector<NodeResult>& results, bool with_node) {
  bool any = false;
  for (const NodeResult& result : results) {
    if (!result.error) continue;
    Warn((with_node ? result.node + ": " : "") + MessageWithHint(*result.error));
    any = true;
  }
  return any;
}

}  // namespace

Result<ExitStatus> RepairGpus(NodeSource& source, const CommonOptions& common,
                              const RepairOptions& options) {
  TRY(RequireGpus(common, "repair"));
  const Command command{.id = RandomHex(8),
                        .gpus = Join(common.gpus, ","),
                        .instructions = {{Action::kRepair, options.remedy}},
                        .dry_run = options.dry_run,
                        .skip_breaker = options.skip_breaker};
  const bool waits = !options.dry_run && !options.no_wait;
  const auto [receipts, results] = TRY(RunOnEachNode(source, command));
  RepairProgress progress(receipts);
  if (!waits || progress.IsOver())
    return source.PrintResults(results,
                               ShowChanges(receipts, source.IsFleet(), Terminal::OfStdout()));

  CatchStopSignals();
  const bool any_refused = WarnOfRefusals(results, source.IsFleet());
  const Result<> followed = Follow(source, common, progress);
  TRY(PrintRepairs({progress.Latest()}, common));
  for (const ListedRepair& lost : progress.Lost()) {
    Warn(fmt::format("{}: the repair is no longer reported; `gpuward audit{}` shows its steps",
                     NameOfRepairedGpu(lost, source.IsFleet()), NodeOptionOf(common)));
  }
  TRY(followed);
  return progress.AllAreRepaired() && !any_refused ? ExitStatus::kDone : ExitStatus::kFailed;
}

Result<ExitStatus> ListRepairs(NodeSource& source, const CommonOptions& common) {
  // This refuses a glob that matches no node, which would otherwise look like a sound fleet.
  TRY(source.SelectNodes());
  const RepairList list = TRY(ReadRepairs(source));
  TRY(PrintRepairs(list, common));
  if (list.unknown_nodes.empty()) return ExitStatus::kDone;
  return Fail(ErrorCode::kUnknownNode,
              "there is no node " + Quoted(FoldHostNames(list.unknown_nodes)),
              "`gpuward nodes` lists the nodes");
}

Result<ExitStatus> CancelRepairs(NodeSource& source, const CommonOptions& common) {
  TRY(RequireGpus(common, "repair cancel"));
  return Control(source, common, {.instructions = {{Action::kRepairCancel}}, .timeout = {}});
}

}  // namespace gpuward::cli
