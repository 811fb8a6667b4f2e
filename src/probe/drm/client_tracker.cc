#include "probe/drm/client_tracker.h"

#include <algorithm>
#include <functional>

#include "probe/drm/kernel.h"

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

constexpr int kFirstRenderMinor = 128;
constexpr auto kListPeriodPerPartition = 450ms;
constexpr auto kTimeToTrustUnlisted = 10s;

std::uint8_t ContextsOf(const DrmClient& client) {
  std::uint8_t contexts = 0;
  for (const auto& [name, time] : client.engines) {
    if (time.busy == 0) continue;
    if (name == "compute" || name == "ccs") contexts |= Process::Bit(ContextKind::kCompute);
    if (name == "render" || name == "rcs" || name == "gfx")
      contexts |= Process::Bit(ContextKind::kGraphics);
  }
  return contexts;
}

/// Returns the share of `span` for which the engines were busy. If the counter drops slightly, the
/// earlier value is kept. A counter that falls below half is treated as restarted.
std::optional<double> BusyShare(const EngineTime& before, EngineTime& now,
                                std::chrono::nanoseconds span) {
  if (now.busy < before.busy / 2) return std::nullopt;
  now.busy = std::max(now.busy, before.busy);
  auto whole = static_cast<double>(span.count());
  if (now.cycles) {
    if (!before.cycles || *now.cycles < *before.cycles) return std::nullopt;
    whole = static_cast<double>(*now.cycles - *before.cycles);
  }
  if (now.busy == before.busy) return 0;
  if (whole <= 0) return std::nullopt;
  return static_cast<double>(now.busy - before.busy) / whole / static_cast<double>(now.capacity);
}

}  // namespace

/// The data that one call of `Read` gathers from all clients.
struct ClientTracker::RoundTotals {
  Process& ProcessOf(const DrmDescriptor& descriptor) {
    const auto node = partitions.find(descriptor.minor);
    // The first partition shares the card's own nodes.
    const auto partition = node == partitions.end() ? partitions.begin() : node;
    const std::string uuid = partition == partitions.end() ? "" : partition->second;
    const Process fresh{.pid = static_cast<std::uint32_t>(descriptor.pid), .partition_uuid = uuid};
    return processes.try_emplace({descriptor.pid, uuid}, fresh).first->second;
  }

  const PartitionNodes& partitions;
  bool read_fdinfo;
  Duration now;
  std::map<std::pair<int, std::string>, Process> processes = {};
  std::map<const Process*, EngineUse> use_by_process = {};
  std::map<std::uint64_t, PreviousTimes> clients = {};
  std::optional<Missing> read_failure = {};  // This says why an fdinfo file could not be read.
  bool has_engine_times = false;             // At least one client reports engine times.
  bool worked = false;                       // At least one client has used an engine at some time.
  bool had_activity = false;
};

ClientActivity ClientTracker::Read(const PartitionNodes& partitions, bool read_fdinfo,
                                   Duration now) {
  const ScanResult scan = FindDescriptors(partitions, now);
  RoundTotals totals{partitions, read_fdinfo, now};
  std::map<PidAndFd, DescriptorState> known;
  for (const DrmDescriptor& descriptor : scan.descriptors) {
    if (const std::optional<DescriptorState> found = ReadDescriptor(descriptor, totals)) {
      known[{descriptor.pid, descriptor.fd}] = *found;
    } else if (listed_) {
      list_.Recheck(descriptor.pid);
      next_list_ = {};
    } else {
      scanner_.Recheck(descriptor.pid, now);
    }
  }
  known_ = std::move(known);

  ClientActivity use{.engines = SumEngineUse(totals, scan.coverage),
                     .coverage = scan.coverage,
                     .had_activity = totals.had_activity};
  previous_times_ = read_fdinfo ? std::move(totals.clients) : decltype(previous_times_)();
  for (auto& [key, process] : totals.processes) {
    for (const auto& [name, share] : totals.use_by_process[&process]) {
      process.utilization_ratio =
          std::max(process.utilization_ratio.value_or(0), ShareOfTime(share));
    }
    use.processes.push_back(process);
  }
  return use;
}

ScanResult ClientTracker::FindDescriptors(const PartitionNodes& partitions, Duration now) {
  if (now >= next_list_) {
    std::vector<int> minors{card_.number};
    for (const auto& [minor, uuid] : partitions) {
      if (minor != card_.render_minor) minors.push_back(minor);
    }
    listed_ = list_.Read(minors);
    next_list_ = now + kListPeriodPerPartition * std::ssize(minors);
  }
  const auto is_ours = [&](const DrmDescriptor& descriptor) {
    // If sysfs does not name the render node, only fdinfo shows which GPU a descriptor belongs to.
    const bool render = card_.render_minor ? descriptor.minor == card_.render_minor
                                           : descriptor.minor >= kFirstRenderMinor;
    return render || descriptor.minor == card_.number || partitions.contains(descriptor.minor);
  };
  ScanResult scan = listed_ ? *listed_ : scanner_.Scan(now);
  std::erase_if(scan.descriptors, std::not_fn(is_ours));
  std::ranges::sort(scan.descriptors, {}, [](const DrmDescriptor& d) {
    return std::tuple(d.in_session_manager, d.pid, d.fd);
  });
  return scan;
}

std::optional<ClientTracker::DescriptorState> ClientTracker::ReadDescriptor(
    const DrmDescriptor& descriptor, RoundTotals& totals) {
  const auto found = known_.find({descriptor.pid, descriptor.fd});
  const DescriptorState before = found == known_.end()
                                     ? DescriptorState{.listed = !descriptor.in_session_manager}
                                     : found->second;
  totals.had_activity = totals.had_activity || found == known_.end();
  // A data loader's dozens of workers each inherit their parent's descriptor.
  const bool copy = before.client && totals.clients.contains(*before.client);
  // ROCm opens every GPU that it can see. KFD shows which GPUs a process really uses.
  const bool rocm = card_.driver == DriverInterface::kAmdgpu && descriptor.process_has_kfd;
  if ((copy || (rocm && !before.listed)) && totals.now - before.read_at < kTimeToTrustUnlisted)
    return before;

  const std::optional<std::string> fdinfo = ReadFdinfo(descriptor, totals);
  if (!fdinfo) return std::nullopt;
  const std::optional<DrmClient> client = ParseFdinfo(*fdinfo);
  if (!client) {  // Kernels before 5.19 have no DRM fields in fdinfo. The process is still listed.
    if (!IsOpen(scanner_.ProcRoot(), descriptor)) return std::nullopt;
    if (before.listed) totals.ProcessOf(descriptor);
    return before;
  }

  DescriptorState known{totals.now, client->id, false};
  const bool ours = client->pci_address.empty() || client->pci_address == card_.pci_address;
  if (!ours || totals.clients.contains(client->id)) return known;
  totals.clients[client->id] = {totals.now, client->engines};
  totals.has_engine_times = totals.has_engine_times || !client->engines.empty();
  for (const auto& [name, time] : client->engines) idle_engines_.try_emplace(name, 0);

  const bool worked = client->HasWorked();
  totals.worked = totals.worked || worked;
  known.listed = worked || (!rocm && client->memory_bytes != 0);
  if (known.listed) Measure(*client, totals.ProcessOf(descriptor), totals);
  return known;
}

std::optional<std::string> ClientTracker::ReadFdinfo(const DrmDescriptor& descriptor,
                                                     RoundTotals& totals) const {
  if (!totals.read_fdinfo) return "";
  const auto text =
      Poll(fmt::format("{}/{}/fdinfo/{}", scanner_.ProcRoot(), descriptor.pid, descriptor.fd));
  if (text) return *text;
  if (text.error() == ENOENT || text.error() == ESRCH) return std::nullopt;
  totals.read_failure = text.error() == EACCES ? Missing::kNotPermitted : Missing::kError;
  return "";
}

void ClientTracker::Measure(const DrmClient& client, Process& process, RoundTotals& totals) const {
  process.contexts |= ContextsOf(client);
  if (client.memory_bytes)
    process.memory_used_bytes = process.memory_used_bytes.value_or(0) + *client.memory_bytes;

  const auto earlier = previous_times_.find(client.id);
  if (earlier == previous_times_.end()) return;
  for (auto& [name, time] : totals.clients[client.id].engines) {
    // amdgpu names an engine only once it has been used.
    const auto before = earlier->second.engines.find(name);
    const std::optional<double> share =
        BusyShare(before == earlier->second.engines.end() ? EngineTime() : before->second, time,
                  totals.now - earlier->second.read_at);
    if (!share) continue;
    totals.use_by_process[&process][name] += *share;
    totals.had_activity = totals.had_activity || *share > 0;
  }
}

std::expected<EngineUse, Missing> ClientTracker::SumEngineUse(const RoundTotals& totals,
                                                              ScanCoverage coverage) {
  if (coverage == ScanCoverage::kUnfinished || !totals.read_fdinfo)
    return std::unexpected(Missing::kStale);
  if (totals.read_failure) return std::unexpected(*totals.read_failure);
  if (totals.worked && totals.use_by_process.empty()) return std::unexpected(Missing::kStale);
  if (!totals.has_engine_times && !totals.processes.empty())
    return std::unexpected(Missing::kNotSupported);
  // With no visible client, the GPU is known to be idle only if no process is hidden.
  if (!totals.has_engine_times &&
      (coverage == ScanCoverage::kDenied || coverage == ScanCoverage::kNamespaced))
    return std::unexpected(Missing::kNotPermitted);
  if (idle_engines_.empty() && (coverage == ScanCoverage::kNothing || !card_.render_minor))
    return std::unexpected(Missing::kNotSupported);
  EngineUse sum = idle_engines_;
  for (const auto& [process, use] : totals.use_by_process) {
    for (const auto& [name, share] : use) sum[name] += share;
  }
  for (auto& [name, share] : sum) share = ShareOfTime(share);
  return sum;
}

}  // namespace gpuward::probe::drm
