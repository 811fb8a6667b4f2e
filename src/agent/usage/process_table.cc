#include "agent/usage/process_table.h"

#include <pwd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/file.h"
#include "base/text.h"

namespace gpuward::agent {
namespace {

constexpr std::chrono::seconds kTimeToTrustEntry{5};
constexpr std::size_t kLargestStatus = std::size_t{1} << 20;
constexpr std::string_view kHostPidNamespace = "pid:[4026531836]";

std::optional<std::uint32_t> RealUid(std::string_view status) {
  constexpr std::string_view kLabel = "\nUid:";
  const std::size_t at = status.find(kLabel);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view ids = Trim(status.substr(at + kLabel.size()));
  const auto uid = ParseInteger(ids.substr(0, ids.find_first_of(" \t\n")));
  return uid ? std::optional(static_cast<std::uint32_t>(*uid)) : std::nullopt;
}

/// True only if the process's descriptors can be read and none of them is a GPU's.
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

std::string LookUpUser(std::uint32_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(16384);
  getpwuid_r(uid, &entry, strings.data(), strings.size(), &found);
  return found ? found->pw_name : std::to_string(uid);
}

}  // namespace

struct ProcessTable::Users {
  std::mutex mutex;
  std::map<std::uint32_t, std::string> names;  // Empty while the look-up runs.
};

// In a container, KFD and NVIDIA's older drivers give the host's PIDs, which here may belong to
// other processes.
ProcessTable::ProcessTable(std::string proc_root, const std::string& sysroot, net::Task on_names)
    : proc_root_(std::move(proc_root)),
      pids_may_be_foreign_(
          proc_root_ == "/proc" &&
          (Exists(sysroot + "/dev/nvidiactl") || Exists(sysroot + "/sys/class/kfd")) &&
          LinkTarget("/proc/self/ns/pid") != kHostPidNamespace),
      on_names_(std::move(on_names)),
      users_(std::make_shared<Users>()) {}

void ProcessTable::Fill(std::vector<Gpu>& gpus, std::chrono::nanoseconds now) {
  std::map<std::uint32_t, Entry> earlier = std::exchange(entries_, {});
  awaits_names_ = false;
  for (Gpu& gpu : gpus) {
    for (Process& process : gpu.sample.processes) {
      const auto known = earlier.find(process.pid);
      if (known != earlier.end() && now - known->second.read_at < kTimeToTrustEntry) {
        entries_.insert(earlier.extract(known));
      } else if (!entries_.contains(process.pid)) {
        entries_.emplace(process.pid, Read(process.pid, now));
      }
      const Entry& entry = entries_.at(process.pid);
      process.name = entry.name;
      process.uid = entry.uid;
      if (entry.uid) process.user = UserOf(*entry.uid);
    }
  }
}

// Not the command line: reading that waits for the process's memory lock, which a stuck one holds.
ProcessTable::Entry ProcessTable::Read(std::uint32_t pid, std::chrono::nanoseconds now) const {
  const std::string directory = fmt::format("{}/{}", proc_root_, pid);
  if (pids_may_be_foreign_ && HoldsNoGpu(directory)) return {now};
  std::string name = ReadFile(directory + "/comm", 4096).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return {now, std::move(name),
          RealUid(ReadFile(directory + "/status", kLargestStatus).value_or(""))};
}

std::string ProcessTable::UserOf(std::uint32_t uid) {
  const std::scoped_lock lock(users_->mutex);
  const auto [user, fresh] = users_->names.try_emplace(uid);
  if (fresh) {
    lookups_.Post([users = users_, uid, on_names = on_names_] {
      std::string name = LookUpUser(uid);
      const std::scoped_lock storing(users->mutex);
      users->names[uid] = std::move(name);
      on_names();
    });
  }
  awaits_names_ = awaits_names_ || user->second.empty();
  return user->second;
}

}  // namespace gpuward::agent
