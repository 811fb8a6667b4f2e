#include "agent/repair/last_seen_processes.h"

#include <fmt/core.h>

#include "host/procfs.h"

namespace gpuward::agent {

void LastSeenProcesses::Observe(const Node& node) {
  for (const Gpu& gpu : node.gpus) {
    if (!gpu.sample.readings[Metric::kRunningProcesses]) continue;
    std::vector<Seen>& seen = by_uuid_[gpu.identity.uuid];
    seen.clear();
    for (const Process& process : gpu.sample.processes)
      seen.push_back({process.pid, process.started_at});
  }
}

std::optional<std::uint32_t> LastSeenProcesses::FindRunning(const Gpu& gpu) const {
  const auto seen = by_uuid_.find(gpu.identity.uuid);
  if (seen == by_uuid_.end()) return std::nullopt;
  for (const Seen& process : seen->second) {
    const auto stat = ReadProcessStat(fmt::format("{}/{}", proc_root_, process.pid));
    if (stat && stat->started_at == process.started_at) return process.pid;
  }
  return std::nullopt;
}

}  // namespace gpuward::agent
