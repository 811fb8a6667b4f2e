#include "cli/top/node_filter.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "cli/render/holders.h"

namespace gpuward::cli::top {

std::string SearchTextOf(const NodeView& node) {
  std::string text = fmt::format("{} {} {} {} {} {} {}", node.name, EnumName(node.state),
                                 node.health ? EnumName(*node.health) : "", node.model, node.reason,
                                 node.problem, SummarizeHolders(node.summary.gpus));
  for (const GpuSummary& gpu : node.summary.gpus) {
    if (gpu.identity.name != node.model) text += " " + gpu.identity.name;
  }
  return text;
}

GpuCounts CountGpus(const NodeView& node, const std::string& filter) {
  if (filter.empty() || node.other_models == 0) return {node.gpus, node.free};
  std::vector<const GpuSummary*> gpus;
  gpus.reserve(node.summary.gpus.size());
  for (const GpuSummary& gpu : node.summary.gpus) gpus.push_back(&gpu);
  const std::string words = Lower(filter);
  for (const std::string_view word : Split(words, ' ')) {
    const auto lacks_word = [&](const GpuSummary* gpu) {
      return !Lower(gpu->identity.name).contains(word);
    };
    if (!node.name.contains(word) && !std::ranges::all_of(gpus, lacks_word))
      std::erase_if(gpus, lacks_word);
  }
  if (gpus.size() == node.summary.gpus.size()) return {node.gpus, node.free};
  const auto free = std::ranges::count(gpus, Allocation::kUnallocated, &GpuSummary::allocation);
  // A drained node has no free GPUs, whatever their allocation.
  return {static_cast<int>(gpus.size()), std::min(node.free, static_cast<int>(free))};
}

}  // namespace gpuward::cli::top
