#include "cli/render/holders.h"

#include <algorithm>

#include "base/text/strings.h"
#include "cli/render/gpu_table.h"
#include "cli/render/table.h"
#include "model/holder_text.h"
#include "model/host_ranges.h"

namespace gpuward::cli {

std::string SummarizeHolders(std::span<const GpuSummary> gpus) {
  using Holding = std::pair<std::string, std::vector<int>>;
  std::vector<Holding> holdings;
  for (const GpuSummary& gpu : gpus) {
    for (const GpuHolder& holder : gpu.holders) {
      const std::string text = ShowHolderWithUser(holder);
      auto holding = std::ranges::find(holdings, text, &Holding::first);
      if (holding == holdings.end()) holding = holdings.insert(holding, {text, {}});
      if (gpu.index) holding->second.push_back(*gpu.index);
    }
  }
  std::vector<std::string> parts;
  parts.reserve(holdings.size());
  for (const auto& [text, indices] : holdings)
    parts.push_back(fmt::format("{} {}", indices.empty() ? "-" : FoldNumbers(indices), text));
  return Join(parts, "; ");
}

std::string RenderHolders(std::span<const Gpu> gpus, const HoldersByUuid& holders,
                          const Terminal& terminal) {
  TextTable table({{"GPU", true},
                   {"HOLDER", false, 0, 16},
                   {"USER", false, 1, 8, true},
                   {"ACCOUNT", false, 2, 8, true},
                   {"CLAIMED", false, 3}});
  bool is_empty = true;
  for (const Gpu& gpu : gpus) {
    const auto found = holders.find(gpu.identity.uuid);
    if (found == holders.end()) continue;
    for (const GpuHolder& holder : found->second) {
      is_empty = false;
      table.Add({{ShowIndex(gpu)},
                 {ShowHolder(holder)},
                 {holder.user.empty() ? "-" : holder.user},
                 {holder.account.empty() ? "-" : holder.account},
                 {holder.claimed ? "yes" : "no"}});
    }
  }
  return is_empty ? "" : "\n" + table.Render(terminal);
}

}  // namespace gpuward::cli
