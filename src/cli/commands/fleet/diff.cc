// `nodes diff`, which prints the server's comparison of like nodes.

#include "api/node_diff_document.h"
#include "base/text/strings.h"
#include "cli/commands/fleet/commands.h"
#include "cli/render/terminal.h"
#include "cli/source/fleet/fan_out.h"
#include "model/host_ranges.h"
#include "model/node_diff_text.h"
#include "wire/fleet/node_diff.h"

namespace gpuward::cli {
namespace {

// 1 and 2 keep their usual meanings, so that a script can tell a difference from a failure.
constexpr int kFoundDifferences = 3;
constexpr std::size_t kIndent = 4;

std::string ShowGroup(const NodeGroup& group, const Terminal& terminal) {
  std::string text = terminal.Wrap(DescribeGroup(group) + ": " + FoldHostNames(group.nodes),
                                   TextStyle::kBold, kIndent);
  for (const Difference& difference : group.differences) {
    text += terminal.Wrap(
        fmt::format("  {}: {}", DescribePlace(group, difference.nodes, difference.gpus),
                    DescribeDifference(difference)),
        TextStyle::kYellow, kIndent);
  }
  for (const NotCompared& gap : group.not_compared) {
    text += terminal.Wrap(fmt::format("  {}: {}", DescribePlace(group, gap.nodes, gap.gpus),
                                      DescribeNotCompared(gap)),
                          TextStyle::kDim, kIndent);
  }
  return text + "\n";
}

std::string ShowDiff(const NodeDiff& diff) {
  const Terminal terminal = Terminal::OfStdout();
  std::string text;
  for (const NodeGroup& group : diff.groups) text += ShowGroup(group, terminal);
  for (const std::string& line : DescribeDuplicates(diff.duplicate_uuids))
    text += terminal.Wrap(line, TextStyle::kYellow, kIndent);
  return text + terminal.Wrap(SummarizeDiff(diff) + (diff.simulated ? "  SIMULATED" : ""),
                              TextStyle::kBold);
}

}  // namespace

Result<ExitStatus> CompareNodes(api::FleetClient& client, const DelegatedCommand& call) {
  api::QueryParameters parameters;
  if (!call.common.nodes.empty()) {
    TRY(ParseHostLists(call.common.nodes));
    parameters.emplace_back("node", Join(call.common.nodes, ","));
  }
  const std::optional<NodeDiff> diff =
      wire::DecodeNodeDiff(TRY(client.Call("GET", api::kDifferencesRoute, parameters)));
  if (!diff) return Fail(ErrorCode::kBadAnswer, "the server's answer is damaged");
  TRY(Print(call.common.json ? api::NodeDiffJson(*diff) : ShowDiff(*diff)));
  return diff->HasFindings() ? static_cast<ExitStatus>(kFoundDifferences) : ExitStatus::kDone;
}

}  // namespace gpuward::cli
