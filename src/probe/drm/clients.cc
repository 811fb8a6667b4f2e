#include "probe/drm/clients.h"

#include <algorithm>
#include <functional>

#include "probe/drm/kernel.h"

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

constexpr int kFirstRenderMinor = 128;
constexpr auto kListPeriodPerPartition = 450ms;
constexpr auto kTimeToTrustUnlisted = 10s;

std::uint8_t ContextsOf(const Client& client) {
  std::uint8_t contexts = 0;
  for (const auto& [name, time] : client.engines) {
    if (time.busy == 0) continue;
    if (name == "compute" || name == "ccs") contexts |= Process::Bit(ContextKind::kCompute);
    if (name == "render" || name == "rcs" || name == "gfx")
      contexts |= Process::Bit(ContextKind::kGraphics);
  }
  return contexts;
}

/// A count may dip for a moment, and then the earlier one stands. One that halves has restarted.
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

/// What one reading of all clients gathers.
struct Clients::Pass {
  Process& ProcessOf(const Descriptor& descriptor) {
    const auto node = partitions.find(descriptor.minor);
    // The first partition shares the card's own nodes.
    const auto partition = node == partitions.end() ? partitions.begin() : node;
    const std::string uuid = partition == partitions.end() ? "" : partition->second;
    const Process fresh{.pid = static_cast<std::uint32_t>(descriptor.pid), .partition_uuid = uuid};
    return processes.try_emplace({descriptor.pid, uuid}, fresh).first->second;
  }

  const PartitionNodes& partitions;
  bool figures;
  Duration now;
  std::map<std::pair<int, std::string>, Process> processes = {};
  std::map<const Process*, EngineUse> use_by_process = {};
  std::map<std::uint64_t, Earlier> clients = {};
  std::optional<Missing> unread = {};  // Why some fdinfo could not be read.
  bool timed = false;                  // Some client has engine times.
  bool worked = false;                 // Some client has ever used an engine.
  bool stirred = false;
};

ClientUse Clients::Read(const PartitionNodes& partitions, bool figures, Duration now) {
  const Sighting sighting = Find(partitions, now);
  Pass pass{partitions, figures, now};
  std::map<Place, Known> known;
  for (const Descriptor& descriptor : sighting.descriptors) {
    if (const std::optional<Known> found = Account(descriptor, pass)) {
      known[{descriptor.pid, descriptor.fd}] = *found;
    } else if (listed_) {
      list_.Recheck(descriptor.pid);
      next_list_ = {};
    } else {
      holders_.Recheck(descriptor.pid, now);
    }
  }
  known_ = std::move(known);

  ClientUse use{
      .engines = Conclude(pass, sighting.sight), .sight = sighting.sight, .stirred = pass.stirred};
  earlier_ = figures ? std::move(pass.clients) : decltype(earlier_)();
  for (auto& [key, process] : pass.processes) {
    for (const auto& [name, share] : pass.use_by_process[&process]) {
      process.utilization_ratio =
          std::max(process.utilization_ratio.value_or(0), ShareOfTime(share));
    }
    use.processes.push_back(process);
  }
  return use;
}

Sighting Clients::Find(const PartitionNodes& partitions, Duration now) {
  if (now >= next_list_) {
    std::vector<int> minors{card_.number};
    for (const auto& [minor, uuid] : partitions) {
      if (minor != card_.render_minor) minors.push_back(minor);
    }
    listed_ = list_.Read(minors);
    next_list_ = now + kListPeriodPerPartition * std::ssize(minors);
  }
  const auto is_ours = [&](const Descriptor& descriptor) {
    // Where sysfs does not name the render node, only fdinfo can tell whose a descriptor is.
    const bool render = card_.render_minor ? descriptor.minor == card_.render_minor
                                           : descriptor.minor >= kFirstRenderMinor;
    return render || descriptor.minor == card_.number || partitions.contains(descriptor.minor);
  };
  Sighting sighting = listed_ ? *listed_ : holders_.Search(now);
  std::erase_if(sighting.descriptors, std::not_fn(is_ours));
  std::ranges::sort(sighting.descriptors, {},
                    [](const Descriptor& d) { return std::tuple(d.of_broker, d.pid, d.fd); });
  return sighting;
}

std::optional<Clients::Known> Clients::Account(const Descriptor& descriptor, Pass& pass) {
  const auto found = known_.find({descriptor.pid, descriptor.fd});
  const Known before =
      found == known_.end() ? Known{.listed = !descriptor.of_broker} : found->second;
  pass.stirred = pass.stirred || found == known_.end();
  // A data loader's dozens of workers each inherit their parent's descriptor.
  const bool copy = before.client && pass.clients.contains(*before.client);
  // ROCm opens every GPU that it can see. KFD tells which ones a process really uses.
  const bool rocm = card_.driver == Interface::kAmdgpu && descriptor.beside_kfd;
  if ((copy || (rocm && !before.listed)) && pass.now - before.read_at < kTimeToTrustUnlisted)
    return before;

  const std::optional<std::string> fdinfo = ReadFdinfo(descriptor, pass);
  if (!fdinfo) return std::nullopt;
  const std::optional<Client> client = ParseFdinfo(*fdinfo);
  if (!client) {  // Kernels before 5.19 say nothing, and the process is listed all the same.
    if (!IsOpen(holders_.ProcRoot(), descriptor)) return std::nullopt;
    if (before.listed) pass.ProcessOf(descriptor);
    return before;
  }

  Known known{pass.now, client->id, false};
  const bool ours = client->pci_address.empty() || client->pci_address == card_.pci_address;
  if (!ours || pass.clients.contains(client->id)) return known;
  pass.clients[client->id] = {pass.now, client->engines};
  pass.timed = pass.timed || !client->engines.empty();
  for (const auto& [name, time] : client->engines) at_rest_.try_emplace(name, 0);

  const bool worked = client->HasWorked();
  pass.worked = pass.worked || worked;
  known.listed = worked || (!rocm && client->memory_bytes != 0);
  if (known.listed) Measure(*client, pass.ProcessOf(descriptor), pass);
  return known;
}

std::optional<std::string> Clients::ReadFdinfo(const Descriptor& descriptor, Pass& pass) const {
  if (!pass.figures) return "";
  const auto text =
      Poll(fmt::format("{}/{}/fdinfo/{}", holders_.ProcRoot(), descriptor.pid, descriptor.fd));
  if (text) return *text;
  if (text.error() == ENOENT || text.error() == ESRCH) return std::nullopt;
  pass.unread = text.error() == EACCES ? Missing::kNotPermitted : Missing::kError;
  return "";
}

void Clients::Measure(const Client& client, Process& process, Pass& pass) const {
  process.contexts |= ContextsOf(client);
  if (client.memory_bytes)
    process.memory_used_bytes = process.memory_used_bytes.value_or(0) + *client.memory_bytes;

  const auto earlier = earlier_.find(client.id);
  if (earlier == earlier_.end()) return;
  for (auto& [name, time] : pass.clients[client.id].engines) {
    // amdgpu names an engine only once it has been used.
    const auto before = earlier->second.engines.find(name);
    const std::optional<double> share =
        BusyShare(before == earlier->second.engines.end() ? EngineTime() : before->second, time,
                  pass.now - earlier->second.read_at);
    if (!share) continue;
    pass.use_by_process[&process][name] += *share;
    pass.stirred = pass.stirred || *share > 0;
  }
}

std::expected<EngineUse, Missing> Clients::Conclude(const Pass& pass, Sight sight) {
  if (sight == Sight::kUnfinished || !pass.figures) return std::unexpected(Missing::kStale);
  if (pass.unread) return std::unexpected(*pass.unread);
  if (pass.worked && pass.use_by_process.empty()) return std::unexpected(Missing::kStale);
  if (!pass.timed && !pass.processes.empty()) return std::unexpected(Missing::kNotSupported);
  // With no client in sight, the GPU is idle only if there can be none out of sight.
  if (!pass.timed && (sight == Sight::kDenied || sight == Sight::kNamespaced))
    return std::unexpected(Missing::kNotPermitted);
  if (at_rest_.empty() && (sight == Sight::kNothing || !card_.render_minor))
    return std::unexpected(Missing::kNotSupported);
  EngineUse sum = at_rest_;
  for (const auto& [process, use] : pass.use_by_process) {
    for (const auto& [name, share] : use) sum[name] += share;
  }
  for (auto& [name, share] : sum) share = ShareOfTime(share);
  return sum;
}

}  // namespace gpuward::probe::drm
