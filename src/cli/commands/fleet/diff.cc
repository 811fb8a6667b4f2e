// `nodes diff`, which prints the server's comparison of like nodes.

#include <map>
#include <set>

#include "api/node_diff_document.h"
#include "base/text/strings.h"
#include "cli/commands/fleet/commands.h"
#include "cli/render/gpu_table.h"
#include "cli/source/fleet/fan_out.h"
#include "model/host_ranges.h"
#include "wire/fleet/node_diff.h"

namespace gpuward::cli {
namespace {

// 1 and 2 keep their usual meanings, so that a script can tell a difference from a failure.
constexpr int kFoundDifferences = 3;
constexpr std::size_t kIndent = 4;

std::string_view NameOf(ComparedProperty property) {
  constexpr auto kNames = NameList("driver", "VBIOS", "ECC mode", "power limit", "links up",
                                   "PCIe width", "top PCIe generation");
  static_assert(kNames.size() == kEnumNames<ComparedProperty>.size());
  return kNames[static_cast<std::size_t>(property)];
}

std::string_view Explain(NotComparedReason reason) {
  constexpr auto kTexts =
      NameList("the node is not connected", "no other connected node has the same GPUs",
               "a GPU is lost or does not answer", "the agent is of an older release",
               "the link is narrow, which may only save power while the GPU is idle",
               "not supported, or the GPU is asleep");
  static_assert(kTexts.size() == kEnumNames<NotComparedReason>.size());
  return kTexts[static_cast<std::size_t>(reason)];
}

std::string CountNodes(std::size_t count) {
  return fmt::format("{} node{}", count, count == 1 ? "" : "s");
}

std::string ShowModel(const std::string& model) {
  return model.empty() ? "unidentified GPU" : ShortName(model);
}

/// Returns text such as "gpu[01-04]" or "gpu07, GPU 2". Only a mixed group needs the model.
std::string ShowPlace(const NodeGroup& group, std::span<const std::string> nodes,
                      const GpuSubset& gpus) {
  std::string text = FoldHostNames(nodes);
  if (gpus.indices && !gpus.indices->empty()) {
    text +=
        fmt::format(", GPU{} {}", gpus.indices->size() == 1 ? "" : "s", FoldNumbers(*gpus.indices));
  } else if (gpus.vendor && group.models.size() > 1) {
    text += fmt::format(", {}", gpus.model.empty() ? std::string(TraitsOf(*gpus.vendor).name)
                                                   : ShortName(gpus.model));
  }
  return text;
}

std::string ShowGroup(const NodeGroup& group, const Terminal& terminal) {
  std::vector<std::string> models;
  models.reserve(group.models.size());
  for (const ModelCount& model : group.models)
    models.push_back(fmt::format("{} x {}", model.count, ShowModel(model.model)));
  std::string text =
      terminal.Wrap(fmt::format("{} with {}: {}", CountNodes(group.nodes.size()),
                                models.empty() ? "no GPUs reported" : Join(models, ", "),
                                FoldHostNames(group.nodes)),
                    TextStyle::kBold, kIndent);
  for (const Difference& difference : group.differences) {
    text += terminal.Wrap(
        fmt::format("  {}: {} {}, {}", ShowPlace(group, difference.nodes, difference.gpus),
                    NameOf(difference.property), difference.value,
                    difference.usual.empty() ? "and no value is the most common"
                                             : "usually " + difference.usual),
        TextStyle::kYellow, kIndent);
  }
  for (const NotCompared& gap : group.not_compared) {
    std::vector<std::string_view> names;
    names.reserve(gap.properties.size());
    for (const ComparedProperty property : gap.properties) names.push_back(NameOf(property));
    const bool is_all = !gap.gpus.vendor || gap.reason == NotComparedReason::kGpuUnavailable;
    text +=
        terminal.Wrap(fmt::format("  {}: {}not compared: {}", ShowPlace(group, gap.nodes, gap.gpus),
                                  is_all ? "" : Join(names, ", ") + " ", Explain(gap.reason)),
                      TextStyle::kDim, kIndent);
  }
  return text + "\n";
}

std::string ShowDuplicates(std::span<const SharedUuid> duplicates, const Terminal& terminal) {
  std::map<std::string, std::vector<std::string>> uuids_by_hosts;
  for (const SharedUuid& shared : duplicates)
    uuids_by_hosts[FoldHostNames(shared.nodes)].push_back(shared.uuid);
  std::string text;
  for (const auto& [hosts, uuids] : uuids_by_hosts) {
    text += terminal.Wrap(fmt::format("{} report the same GPU UUID{}: {}", hosts,
                                      uuids.size() == 1 ? "" : "s", Join(uuids, ", ")),
                          TextStyle::kYellow, kIndent);
  }
  return text;
}

std::string ShowDiff(const NodeDiff& diff) {
  const Terminal terminal = Terminal::OfStdout();
  std::string text;
  std::size_t total = 0;
  std::size_t compared = 0;
  std::set<std::string_view> differing;
  for (const NodeGroup& group : diff.groups) {
    text += ShowGroup(group, terminal);
    total += group.nodes.size();
    compared += group.compared_nodes;
    for (const Difference& difference : group.differences)
      differing.insert(difference.nodes.begin(), difference.nodes.end());
  }
  std::string verdict = "No nodes could be compared.";
  if (compared > 0) {
    verdict = fmt::format(
        "Compared {} of {}, and found {}.", compared, CountNodes(total),
        differing.empty() ? "no differences" : "differences on " + CountNodes(differing.size()));
  }
  if (!diff.duplicate_uuids.empty()) verdict += " Some nodes report the same GPU.";
  return text + ShowDuplicates(diff.duplicate_uuids, terminal) +
         terminal.Wrap(verdict + (diff.simulated ? "  SIMULATED" : ""), TextStyle::kBold);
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
