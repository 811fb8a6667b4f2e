#include "host/process_parents.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "host/procfs.h"

namespace gpuward {
namespace {

constexpr int kMaxDepth = 64;  // A reused PID can make the remembered parents form a cycle.

}  // namespace

void ProcessParents::Update() {
  std::map<std::uint32_t, std::uint32_t> earlier = std::exchange(parents_, {});
  ForEachEntry(proc_root_, [&](std::string_view name) {
    const auto pid = static_cast<std::uint32_t>(ParseUnsigned(name).value_or(0));
    if (pid == 0) return;
    if (auto known = earlier.extract(pid)) {
      parents_.insert(parents_.end(), std::move(known));
    } else if (const auto stat = ReadProcessStat(fmt::format("{}/{}", proc_root_, pid))) {
      parents_[pid] = stat->parent;
    }
  });
}

std::vector<std::uint32_t> ProcessParents::FamilyOf(std::span<const std::uint32_t> roots) const {
  std::vector<std::uint32_t> family;
  for (auto process = parents_.begin(); process != parents_.end(); ++process) {
    auto ancestor = process;
    for (int depth = 0; ancestor != parents_.end() && depth < kMaxDepth; ++depth) {
      if (std::ranges::count(roots, ancestor->first) > 0) {
        family.push_back(process->first);
        break;
      }
      ancestor = parents_.find(ancestor->second);
    }
  }
  return family;
}

}  // namespace gpuward
