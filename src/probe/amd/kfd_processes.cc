#include "probe/amd/kfd_processes.h"

#include <algorithm>
#include <utility>

#include "base/text/strings.h"
#include "host/sysfs.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::amd {
namespace {

constexpr std::chrono::milliseconds kSameRound{50};

}  // namespace

std::vector<KfdProcesses::ProcessMemory> KfdProcesses::On(std::uint64_t node_id,
                                                          std::chrono::nanoseconds now) {
  const std::scoped_lock lock(mutex_);
  if (now >= next_refresh_) {
    next_refresh_ = now + kSameRound;
    Refresh();
  }
  const auto found = by_node_.find(node_id);
  return found == by_node_.end() ? std::vector<ProcessMemory>() : found->second;
}

void KfdProcesses::Sweep(std::uint64_t node_id) {
  const std::scoped_lock lock(mutex_);
  for (auto& [pid, process] : by_pid_) {
    for (MemoryFile& file : process.files) {
      if (std::cmp_equal(file.node_id, node_id) && file.bytes == 0) Read(file);
    }
  }
}

void KfdProcesses::Refresh() {
  const std::vector<int> pids = NumberedEntries(directory_, "");
  std::erase_if(by_pid_,
                [&](const auto& entry) { return !std::ranges::binary_search(pids, entry.first); });
  starting_.files.clear();
  established_.files.clear();
  for (const int pid : pids) {
    ProcessFiles& process = by_pid_[pid];
    if (!process.complete) ListMemoryFiles(pid, process);
    if (!process.complete) continue;
    std::vector<MemoryFile>& files = process.files;
    const bool holds = std::ranges::any_of(files, [](const MemoryFile& a) { return a.bytes > 0; });
    for (MemoryFile& file : files) {
      file.bytes > 0 ? Read(file) : (holds ? established_ : starting_).files.push_back(&file);
    }
  }
  ReadNextFiles(starting_);
  ReadNextFiles(established_);

  by_node_.clear();
  for (const auto& [pid, process] : by_pid_) {
    for (const MemoryFile& file : process.files) {
      if (file.bytes > 0) by_node_[file.node_id].push_back({pid, file.bytes});
    }
  }
}

void KfdProcesses::ListMemoryFiles(int pid, ProcessFiles& process) const {
  const std::vector<int> node_ids = NumberedEntries(fmt::format("{}/{}", directory_, pid), "vram_");
  process.complete = !node_ids.empty() && node_ids.size() == process.files.size();
  if (process.complete) return;
  process.files.clear();
  for (const int node_id : node_ids) Read(process.files.emplace_back(MemoryFile{pid, node_id}));
}

void KfdProcesses::Read(MemoryFile& file) const {
  // The kernel's count can drop below zero, and then reads as nearly 2^64.
  constexpr std::uint64_t kMaxBytes = 1ULL << 50;
  const std::string path = fmt::format("{}/{}/vram_{}", directory_, file.pid, file.node_id);
  const auto text = file.bytes > 0 ? drm::Poll(path) : drm::ReadText(path);
  const std::uint64_t bytes = ParseUnsigned(AttributeText(text.value_or(""))).value_or(0);
  file.bytes = bytes < kMaxBytes ? static_cast<double>(bytes) : 0;
}

void KfdProcesses::ReadNextFiles(Queue& queue) const {
  const std::size_t size = queue.files.size();
  for (std::size_t turn = 0; turn < std::min(size, queue.reads_per_round); ++turn) {
    Read(*queue.files[queue.next++ % size]);
  }
}

}  // namespace gpuward::probe::amd
