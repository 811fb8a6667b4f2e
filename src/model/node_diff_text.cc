#include "model/node_diff_text.h"

#include <map>
#include <set>

#include <fmt/format.h>

#include "base/text/strings.h"
#include "model/host_ranges.h"
#include "model/model_name.h"

namespace gpuward {
namespace {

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
  return model.empty() ? "unidentified GPU" : ShortModelName(model);
}

}  // namespace

std::string DescribeGroup(const NodeGroup& group) {
  std::vector<std::string> models;
  models.reserve(group.models.size());
  for (const ModelCount& model : group.models)
    models.push_back(fmt::format("{} x {}", model.count, ShowModel(model.model)));
  return fmt::format("{} with {}", CountNodes(group.nodes.size()),
                     models.empty() ? "no GPUs reported" : Join(models, ", "));
}

std::string DescribePlace(const NodeGroup& group, std::span<const std::string> nodes,
                          const GpuSubset& gpus) {
  std::string text = FoldHostNames(nodes);
  if (gpus.indices && !gpus.indices->empty()) {
    text +=
        fmt::format(", GPU{} {}", gpus.indices->size() == 1 ? "" : "s", FoldNumbers(*gpus.indices));
  } else if (gpus.vendor && group.models.size() > 1) {
    text += fmt::format(", {}", gpus.model.empty() ? std::string(TraitsOf(*gpus.vendor).name)
                                                   : ShortModelName(gpus.model));
  }
  return text;
}

std::string DescribeDifference(const Difference& difference) {
  return fmt::format(
      "{} {}, {}", NameOf(difference.property), difference.value,
      difference.usual.empty() ? "and no value is the most common" : "usually " + difference.usual);
}

std::string DescribeNotCompared(const NotCompared& gap) {
  std::vector<std::string_view> names;
  names.reserve(gap.properties.size());
  for (const ComparedProperty property : gap.properties) names.push_back(NameOf(property));
  const bool is_all = !gap.gpus.vendor || gap.reason == NotComparedReason::kGpuUnavailable;
  return fmt::format("{}not compared: {}", is_all ? "" : Join(names, ", ") + " ",
                     Explain(gap.reason));
}

std::vector<std::string> DescribeDuplicates(std::span<const SharedUuid> duplicates) {
  std::map<std::string, std::vector<std::string>> uuids_by_hosts;
  for (const SharedUuid& shared : duplicates)
    uuids_by_hosts[FoldHostNames(shared.nodes)].push_back(shared.uuid);
  std::vector<std::string> lines;
  lines.reserve(uuids_by_hosts.size());
  for (const auto& [hosts, uuids] : uuids_by_hosts) {
    lines.push_back(fmt::format("{} report the same GPU UUID{}: {}", hosts,
                                uuids.size() == 1 ? "" : "s", Join(uuids, ", ")));
  }
  return lines;
}

std::string SummarizeDiff(const NodeDiff& diff) {
  std::size_t total = 0;
  std::size_t compared = 0;
  std::set<std::string_view> differing;
  for (const NodeGroup& group : diff.groups) {
    total += group.nodes.size();
    compared += group.compared_nodes;
    for (const Difference& difference : group.differences)
      differing.insert(difference.nodes.begin(), difference.nodes.end());
  }
  std::string text = "No nodes could be compared.";
  if (compared > 0) {
    text = fmt::format(
        "Compared {} of {}, and found {}.", compared, CountNodes(total),
        differing.empty() ? "no differences" : "differences on " + CountNodes(differing.size()));
  }
  if (!diff.duplicate_uuids.empty()) text += " Some nodes report the same GPU.";
  return text;
}

}  // namespace gpuward
