#include "agent/jobs/process_table.h"

#include <algorithm>
#include <utility>

#include "agent/jobs/cgroup.h"
#include "agent/jobs/pod_names.h"
#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "host/procfs.h"
#include "host/users.h"

namespace gpuward::agent {
namespace {

constexpr std::chrono::seconds kEntryLifetime{5};
constexpr std::size_t kMaxPrefetched = 1024;
constexpr std::size_t kMaxStatusBytes = std::size_t{1} << 20;

/// Returns true only if the process's descriptors can be read, and none of them refers to a GPU.
bool HoldsNoGpu(const std::string& process) {
  bool readable = false;
  for (const std::string& fd : ListDirectory(process + "/fd")) {
    const std::string target = LinkTarget(fmt::format("{}/fd/{}", process, fd));
    if (target.starts_with("/dev/nvidia") || target.starts_with("/dev/dri/") ||
        target == "/dev/kfd")
      return false;
    readable = readable || !target.empty();
  }
  return readable;
}

/// Copies a pod's names from an earlier lookup, which avoids another search of the log files.
void CopyKnownPodNames(const std::vector<Owner>& earlier, Owner& owner) {
  for (const Owner& pod : earlier) {
    const bool same = owner.kind == OwnerKind::kPod
                          ? pod.id == owner.id && pod.container_id == owner.container_id
                          : pod.container_id == owner.id;
    if (pod.kind == OwnerKind::kPod && same) owner = pod;
  }
}

}  // namespace

// In a container, AMD's KFD and NVIDIA's older drivers report the host's PIDs, which may belong to
// other processes in the container's namespace.
ProcessTable::ProcessTable(std::string proc_root, const std::string& sysroot, std::string logs,
                           net::Task on_names)
    : proc_root_(std::move(proc_root)),
      logs_(std::move(logs)),
      pids_may_be_foreign_(
          proc_root_ == "/proc" &&
          (Exists(sysroot + "/dev/nvidiactl") || Exists(sysroot + "/sys/class/kfd")) &&
          OwnPidNamespace() != kHostPidNamespace),
      users_(
          [](std::uint32_t uid) {
            return FindUser(uid).transform([](const User& user) { return user.name; });
          },
          std::move(on_names)) {}

void ProcessTable::Fill(std::vector<Gpu>& gpus, std::chrono::nanoseconds now) {
  Entries earlier = std::exchange(entries_, {});
  awaits_names_ = false;
  for (Gpu& gpu : gpus) {
    for (Process& process : gpu.sample.processes) Fill(process, earlier, gpu.sample.read_at, now);
    for (MemorySample& memory_sample : gpu.sample.memory_samples) {
      for (Process& process : memory_sample.processes)
        Fill(process, earlier, memory_sample.at, now);
    }
  }
}

void ProcessTable::Prefetch(std::uint32_t pid, std::chrono::nanoseconds now) {
  if (prefetched_.size() == kMaxPrefetched)
    prefetched_.erase(std::ranges::min_element(
        prefetched_, {}, [](const auto& entry) { return entry.second.read_at; }));
  prefetched_.insert_or_assign(pid, Refresh(pid, {}, now));
}

void ProcessTable::Fill(Process& process, Entries& earlier, std::chrono::nanoseconds listed_at,
                        std::chrono::nanoseconds now) {
  if (!entries_.contains(process.pid)) {
    Entries& known = prefetched_.contains(process.pid) ? prefetched_ : earlier;
    entries_.emplace(process.pid, Refresh(process.pid, known.extract(process.pid), now));
  }
  const Entry& entry = entries_.at(process.pid);
  // A process that started after the driver listed the PID has only reused that PID.
  if (entry.started_at > listed_at && entry.started_at <= now) return;
  process.name = entry.name;
  process.uid = entry.uid;
  process.started_at = entry.started_at;
  process.owners = entry.owners;
  if (!entry.name.empty()) process.cpu_cores = entry.cpu.Cores();
  if (entry.uid) process.user = UserOf(*entry.uid);
}

// This never reads the command line. That read waits for the process's memory lock, which a stuck
// process may hold.
ProcessTable::Entry ProcessTable::Refresh(std::uint32_t pid, Entries::node_type known,
                                          std::chrono::nanoseconds now) const {
  const std::string directory = fmt::format("{}/{}", proc_root_, pid);
  const std::optional<ProcessStat> stat = ReadProcessStat(directory);
  Entry entry{now, stat.value_or(ProcessStat()).started_at};
  const bool same = known && known.mapped().started_at == entry.started_at;
  CpuRate& cpu = same ? known.mapped().cpu : entry.cpu;
  if (stat) cpu.Add(now, stat->cpu_time);
  if (same && now - known.mapped().read_at < kEntryLifetime) return std::move(known.mapped());
  if (pids_may_be_foreign_ && HoldsNoGpu(directory)) return entry;

  entry.cpu = cpu;
  entry.name = ReadFile(directory + "/comm", 4096).value_or("");
  if (entry.name.ends_with('\n')) entry.name.pop_back();
  // The process has exited since the driver listed it.
  if (entry.name.empty() && known && entry.started_at.count() == 0)
    return std::move(known.mapped());
  entry.uid = RealUid(ReadFile(directory + "/status", kMaxStatusBytes).value_or(""));
  entry.owners = OwnersInCgroups(ReadFile(directory + "/cgroup", kMaxStatusBytes).value_or(""));
  for (Owner& owner : entry.owners) {
    if (same) CopyKnownPodNames(known.mapped().owners, owner);
    if (!owner.IsJob() && owner.pod_name.empty()) NamePod(logs_, owner);
  }
  const auto started_at = ReadProcessStat(directory).value_or(ProcessStat()).started_at;
  return started_at == entry.started_at ? entry : Entry{now};
}

std::string ProcessTable::UserOf(std::uint32_t uid) {
  std::string name = users_.Of(uid, SinceBoot());
  awaits_names_ = awaits_names_ || name.empty();
  return name;
}

}  // namespace gpuward::agent
