#include "model/node.h"

#include <algorithm>

#include <fmt/core.h>

#include "model/allocation.h"
#include "model/catalogue/catalogue.h"
#include "model/event.h"

namespace gpuward {

void DropReadings(Sample& sample, Missing reason) {
  sample.readings.Drop(reason);
  for (Partition& partition : sample.partitions) partition.readings.Drop(reason);
  for (Tile& tile : sample.tiles) tile.readings.Drop(reason);
  for (Link& link : sample.topology.links)
    link.sent_bytes = link.tx_bytes_per_second = std::nullopt;
  if (sample.nvidia) {
    for (const Property property : kAllValues<Property>) {
      if (Reading& reading = sample.nvidia->properties[property]) reading = Absent(reason);
    }
    sample.nvidia->location_errors.clear();
    sample.nvidia->port_counts.clear();
  }
  sample.processes.clear();
  sample.engines.clear();
  sample.notes.clear();
  sample.suspended = false;
  sample.memory_samples.clear();
  sample.mean_utilization.reset();
  if (sample.compute_mode) sample.compute_mode = ComputeMode::kUnknown;
}

bool IsStale(const Node& node, std::chrono::nanoseconds now, std::string_view boot_id) {
  const bool rebooted = !boot_id.empty() && !node.boot_id.empty() && boot_id != node.boot_id;
  return rebooted || now < node.taken_at || now - node.taken_at > node.max_age;
}

void DropReadingsFromBeforePause(Node& node, std::chrono::nanoseconds resumed_at) {
  if (node.taken_at > resumed_at + 2 * node.max_age) return;
  for (Gpu& gpu : node.gpus) {
    const auto read_at = gpu.sample.read_at;
    // The readings are dropped before they expire. Otherwise a reader of this snapshot would find
    // them expired, and would report a slow driver.
    if (read_at >= resumed_at || node.taken_at - read_at <= node.max_age * 3 / 2 || !IsUp(gpu))
      continue;
    AddReason(gpu, {"agent_resuming", "the agent was paused, and has not read the GPU again yet",
                    "wait a moment", node.time});
    DropReadings(gpu.sample, Missing::kStale);
    UpdateAllocation(gpu);
  }
}

void ExpireReadings(Node& node, std::chrono::nanoseconds now, std::string_view boot_id) {
  const bool agent_is_stale = IsStale(node, now, boot_id);
  if (agent_is_stale) std::ranges::fill(node.checks, CheckState::kNoReadings);
  for (Gpu& gpu : node.gpus) {
    // A sample is dated from the start of its round, and has to last until the end of the next.
    const auto expiry = gpu.sample.read_at + 2 * node.max_age;
    if (agent_is_stale) {
      AddReason(gpu, {"agent_stale", "the agent has stopped reporting",
                      "check that the agent is running and is not paused", node.time,
                      Health::kUnresponsive});
    } else if (now > expiry && IsUp(gpu)) {
      AddReason(gpu, {"slow_driver", "the driver answers too slowly for readings to be current",
                      "look for other programs that poll the driver, or disable collectors",
                      WallTimeOf(node, expiry)});
    } else {
      continue;
    }
    DropReadings(gpu.sample, Missing::kStale);
    UpdateAllocation(gpu);
  }
  WithholdGpusOfFailedNode(node);
}

void AddReason(Gpu& gpu, HealthReason reason) {
  gpu.health = std::max(gpu.health, reason.severity);
  (reason.severity == Health::kOk ? gpu.notices : gpu.reasons).push_back(std::move(reason));
}

void ConvertToLocalClock(Node& node, std::chrono::nanoseconds now) {
  for (Gpu& gpu : node.gpus) {
    std::chrono::nanoseconds& read_at = gpu.sample.read_at;
    if (read_at.count() != 0)
      read_at = std::max(now - (node.taken_at - read_at), std::chrono::nanoseconds(1));
    // These times become negative if the process is older than this machine's boot.
    const auto shift = now - node.taken_at;
    for (Process& process : gpu.sample.processes) {
      if (process.started_at.count() != 0) process.started_at += shift;
      if (process.idle_since) *process.idle_since += shift;
      if (process.worked_at) *process.worked_at += shift;
    }
  }
  node.taken_at = now;
  node.boot_id.clear();
}

void KeepProcessesOfUser(Node& node, std::optional<std::uint32_t> uid) {
  node.processes_shown = uid ? ProcessVisibility::kOwn : ProcessVisibility::kNone;
  const auto hidden = [&](const auto& process) { return !uid || process.uid != uid; };
  for (Gpu& gpu : node.gpus) {
    std::erase_if(gpu.sample.processes, hidden);
    std::erase_if(gpu.process_energy, hidden);
    for (MemorySample& memory_sample : gpu.sample.memory_samples)
      std::erase_if(memory_sample.processes, hidden);
  }
}

bool IsUp(const Gpu& gpu) {
  return gpu.sample.suspended ||
         std::ranges::any_of(Catalogue(),
                             [&](const MetricInfo& metric) {
                               return gpu.sample.readings[metric.id].has_value();
                             }) ||
         gpu.sample.compute_mode.value_or(ComputeMode::kUnknown) != ComputeMode::kUnknown;
}

bool HasReason(const Gpu& gpu, std::string_view code) {
  return std::ranges::count(gpu.reasons, code, &HealthReason::code) > 0;
}

Health HealthOfNodeItself(const Node& node) {
  Health worst = Health::kOk;
  for (const HealthReason& finding : node.findings) worst = std::max(worst, finding.severity);
  return worst;
}

const HealthReason* WorstFinding(std::span<const HealthReason> findings) {
  const auto worst = std::ranges::max_element(findings, {}, &HealthReason::severity);
  return worst == findings.end() || worst->severity == Health::kOk ? nullptr : &*worst;
}

std::string DescribeDriver(const DriverStatus& driver) {
  constexpr auto kStates =
      NameList("works", "is starting", "is not installed", "is not loaded",
               "has a version mismatch", "denies access", "is not responding", "has failed");
  static_assert(kStates.size() == kEnumNames<DriverState>.size());
  return fmt::format("{} driver {}{}{}", TraitsOf(driver.vendor).name,
                     kStates[static_cast<std::size_t>(driver.state)],
                     driver.message.empty() ? "" : ": ", driver.message);
}

std::vector<DriverStatus> BadDriversWithoutFinding(const Node& node) {
  std::vector<DriverStatus> drivers = node.drivers;
  std::erase_if(drivers, [&](const DriverStatus& driver) {
    return driver.state == DriverState::kOk ||
           std::ranges::any_of(node.findings, [&](const HealthReason& finding) {
             return finding.message.contains(DescribeDriver(driver));
           });
  });
  return drivers;
}

bool IsDetached(const Gpu& gpu) { return HasReason(gpu, kDetachedCode); }

bool NeverStarted(const Gpu& gpu) {
  return !gpu.index && gpu.identity.uuid.starts_with(kUnidentifiedPrefix);
}

std::optional<double> AgeOf(const Gpu& gpu, std::chrono::nanoseconds now) {
  if (gpu.sample.read_at.count() == 0 || now < gpu.sample.read_at) return std::nullopt;
  const auto age = std::chrono::round<std::chrono::milliseconds>(now - gpu.sample.read_at);
  return static_cast<double>(age.count()) / 1000;
}

const Gpu* FindGpu(std::span<const Gpu> gpus, std::string_view uuid) {
  const auto found =
      std::ranges::find_if(gpus, [&](const Gpu& g) { return g.identity.uuid == uuid; });
  return found == gpus.end() ? nullptr : &*found;
}

bool HasProcess(const Gpu& gpu, const Process& process) {
  return std::ranges::any_of(gpu.sample.processes, [&](const Process& listed) {
    return listed.pid == process.pid && listed.started_at == process.started_at;
  });
}

bool SharesInstanceWithEarlier(const Gpu& gpu, const Partition& partition) {
  return &*std::ranges::find(gpu.sample.partitions, partition.gpu_instance,
                             &Partition::gpu_instance) != &partition;
}

std::string DisplayName(const Gpu& gpu) {
  return gpu.index ? fmt::format("GPU {}", *gpu.index) : gpu.identity.uuid;
}

std::string_view AttributeOf(const Gpu& gpu, std::string_view key) {
  const auto found = std::ranges::find(gpu.sample.attributes, key, &Attribute::key);
  return found == gpu.sample.attributes.end() ? std::string_view() : found->value;
}

std::string_view FindMetricNote(const Gpu& gpu, Metric metric) {
  for (const MetricNote& note : gpu.sample.notes) {
    if (std::ranges::count(note.metrics, metric) > 0) return note.text;
  }
  return {};
}

std::string_view DriverVersionOf(const Node& node, Vendor vendor) {
  const auto found = std::ranges::find(node.drivers, vendor, &DriverStatus::vendor);
  return found == node.drivers.end() ? std::string_view() : found->version;
}

}  // namespace gpuward
