#include "probe/amd/device.h"

#include <algorithm>
#include <cmath>

#include "base/text/strings.h"
#include "base/time/clock.h"
#include "probe/amd/sensors.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::amd {
namespace {

using drm::SetAttribute;

constexpr double kNoticeableBytes = 16 << 20;
constexpr std::chrono::seconds kTimeBetweenSweeps{5};

/// MI100 and MI200 have no graphics engine, but have the same PCI class as many laptop GPUs.
bool HasGraphicsEngine(const drm::Card& card, const KfdNode& node) {
  return !card.accelerator && node.target != "gfx908" && node.target != "gfx90a";
}

/// Returns the addresses that differ from `own` only in the PCI domain, as those of a node's
/// MI300As do. AMD's OpenCL runtime gives all of those GPUs one address.
std::string SameInOtherDomains(const std::string& own, std::vector<std::string> addresses) {
  std::erase_if(addresses, [&](const std::string& other) {
    return other == own || !other.ends_with(own.substr(own.find(':')));
  });
  return Join(addresses, " ");
}

class AmdDevice final : public drm::CardDevice {
 public:
  AmdDevice(drm::CardContext context, KfdContext& kfd)
      : CardDevice(std::move(context)), kfd_(kfd), sensors_(TheCard()) {}

  void TakeFastSample(const RoundPlan& round, const Sample& sample,
                      FastSamples& fast_samples) override {
    if (!sample.readings[Metric::kMemoryUsed]) return;
    const auto on_node = [&](std::size_t position) {
      std::vector<Process> processes;
      if (position >= kfd_gpu_.nodes.size() || !kfd_gpu_.nodes[position].id ||
          !round.Enabled(Collector::kProcesses))
        return processes;
      for (const auto& [pid, bytes] : kfd_.processes.On(*kfd_gpu_.nodes[position].id, SinceBoot()))
        processes.push_back({.pid = static_cast<std::uint32_t>(pid), .memory_used_bytes = bytes});
      return processes;
    };
    const Reading used = sensors_.MemoryUsed(sample.readings[Metric::kMemoryTotal]);
    if (!fast_samples.RecordMemory(
            "", used, [&] { return IsPartitioned() ? std::vector<Process>() : on_node(0); }))
      return;
    // A partition's memory is the sum over its processes.
    for (std::size_t i = 0; i < sample.partitions.size(); ++i) {
      std::vector<Process> processes = on_node(i);
      double bytes = 0;
      for (const Process& process : processes) bytes += *process.memory_used_bytes;
      fast_samples.RecordMemory(sample.partitions[i].uuid, bytes,
                                [&] { return std::move(processes); });
    }
  }

 private:
  drm::PartitionNodes FindPartitions(const RoundPlan& round, Sample& sample) override {
    if (round.slowest >= ReadPace::kEvery5Seconds) UpdatePartitions(round, sample);
    drm::PartitionNodes nodes;
    for (std::size_t i = 0; i < sample.partitions.size(); ++i)
      nodes[kfd_gpu_.nodes[i].render_minor] = sample.partitions[i].uuid;
    return nodes;
  }

  void UpdatePartitions(const RoundPlan& round, Sample& sample) {
    std::vector<std::string> addresses;
    for (const drm::Card& card : kfd_.driver.Cards()) addresses.push_back(card.pci_address);
    const auto gpus = kfd_.topology.Current(addresses);
    const auto found = gpus->find(TheCard().pci_address);
    kfd_gpu_ = found == gpus->end() ? KfdGpu() : found->second;
    compute_mode_ = Lower(Text("current_compute_partition"));
    const std::string memory_mode = Lower(Text("current_memory_partition"));
    const std::string profile = memory_mode.empty() || compute_mode_.empty()
                                    ? compute_mode_
                                    : compute_mode_ + "_" + memory_mode;

    std::vector<Partition> partitions;
    for (const KfdNode& node : IsPartitioned() && round.Enabled(Collector::kPartitions)
                                   ? kfd_gpu_.nodes
                                   : std::vector<KfdNode>()) {
      const std::string uuid =
          fmt::format("{}-{}{}", Identify().uuid, compute_mode_.empty() ? "xcp" : compute_mode_,
                      node.partition);
      const auto known = std::ranges::find(sample.partitions, uuid, &Partition::uuid);
      partitions.push_back({uuid, profile, node.partition, 0,
                            known == sample.partitions.end() ? round.Blank() : known->readings,
                            Allocation::kUnavailable, node.render_minor});
    }
    sample.partitions = std::move(partitions);

    SetAttribute(sample, "gfx_target", kfd_gpu_.nodes.empty() ? "" : kfd_gpu_.nodes.front().target);
    SetAttribute(sample, "partition_mode", profile);
    SetAttribute(sample, "same_address_in_other_domains",
                 SameInOtherDomains(TheCard().pci_address, addresses));
    sample.topology.links.clear();
    for (const std::string& peer : kfd_gpu_.xgmi_peers) {
      if (round.Enabled(Collector::kTopology))
        sample.topology.links.push_back({.remote_pci_address = peer});
    }
  }

  void AddProcesses(drm::ClientActivity& use, Sample& sample) override {
    kfd_bytes_.assign(kfd_gpu_.nodes.size(), Absent(Missing::kNotSupported));
    for (std::size_t i = 0; i < kfd_gpu_.nodes.size(); ++i) {
      if (!kfd_gpu_.nodes[i].id) continue;
      const std::string partition = i < sample.partitions.size() ? sample.partitions[i].uuid : "";
      kfd_bytes_[i] = 0;
      for (const auto& [pid, bytes] : kfd_.processes.On(*kfd_gpu_.nodes[i].id, sample.read_at)) {
        Process& process = FindOrAdd(use.processes, pid, partition);
        process.contexts |= Process::Bit(ContextKind::kCompute);
        // fdinfo counts the same memory.
        process.memory_used_bytes = std::max(process.memory_used_bytes.value_or(0), bytes);
        *kfd_bytes_[i] += bytes;
        use.had_activity = true;  // A KFD process keeps the GPU awake anyway.
      }
      // Without a graphics engine, KFD's list is complete, and every user may read that list.
      if (!HasGraphicsEngine(TheCard(), kfd_gpu_.nodes[i])) use.coverage = drm::ScanCoverage::kAll;
    }
    std::ranges::sort(use.processes, {},
                      [](const Process& p) { return std::tie(p.partition_uuid, p.pid); });
  }

  void ReadSensors(const RoundPlan& round, const drm::ClientActivity&, Sample& sample) override {
    Readings& readings = sample.readings;
    const GpuMetrics table = sensors_.Read(round, sample.read_at, readings);
    SweepIfUnexplained(sample);
    round.Read(readings, Metric::kActiveLinks, [&] {
      return Either(table.readings[Metric::kActiveLinks],
                    NonZero(static_cast<double>(kfd_gpu_.xgmi_peers.size())));
    });
    round.Read(readings, Metric::kLinkPorts, [&] { return table.readings[Metric::kLinkPorts]; });
    round.Read(readings, Metric::kPartitioningEnabled, [&]() -> Reading {
      if (IsPartitioned()) return 1;
      return compute_mode_.empty() ? Absent(Missing::kNotSupported) : 0;
    });
    for (std::size_t i = 0; i < sample.partitions.size(); ++i)
      ReadPartition(round, table, i, sample.partitions[i].readings);
    if (round.Due(Collector::kSettings, ReadPace::kEveryMinute)) {
      SetAttribute(sample, "board_part_number", Text("product_number"));
      SetAttribute(sample, "smc_firmware_version", Text("fw_version/smc_fw_version"));
      SetAttribute(sample, "product_name", Text("product_name"));
      SetAttribute(sample, "serial", Text("serial_number"));
      SetAttribute(sample, "vbios_version", Text("vbios_version"));
      SetAttribute(sample, "gpu_metrics_version",
                   table.format == 0 ? "" : fmt::format("{}.{}", table.format, table.revision));
    }
  }

  /// Reads all of KFD's memory files if the known processes do not explain the memory in use. Such
  /// memory suggests a process whose file has not been read recently.
  void SweepIfUnexplained(const Sample& sample) {
    const Reading rest =
        Difference(sample.readings[Metric::kMemoryUsed], Combine(Combination::kSum, kfd_bytes_));
    if (!rest) return;
    unexplained_ = std::min(unexplained_, *rest);
    if (*rest < unexplained_ + kNoticeableBytes || sample.read_at < next_sweep_) return;
    unexplained_ = *rest;
    next_sweep_ = sample.read_at + kTimeBetweenSweeps;
    for (const KfdNode& node : kfd_gpu_.nodes) {
      if (node.id) kfd_.processes.Sweep(*node.id);
    }
  }

  void ReadPartition(const RoundPlan& round, const GpuMetrics& table, std::size_t position,
                     Readings& readings) const {
    const KfdNode& node = kfd_gpu_.nodes[position];
    round.Read(readings, Metric::kUtilization,
               [&] { return table.UtilizationOf(node.partition, node.dies); });
    if (!round.Enabled(Collector::kMemory)) return;
    readings[Metric::kMemoryTotal] = NonZero(node.memory_bytes.value_or(0));
    readings[Metric::kMemoryUsed] =
        round.Enabled(Collector::kProcesses) ? kfd_bytes_[position] : Absent(Missing::kDisabled);
  }

  void ReleaseGpu() override { sensors_.ForgetCounts(); }

  static Process& FindOrAdd(std::vector<Process>& processes, std::uint32_t pid,
                            const std::string& partition) {
    const auto found = std::ranges::find_if(
        processes, [&](const Process& p) { return p.pid == pid && p.partition_uuid == partition; });
    return found != processes.end()
               ? *found
               : processes.emplace_back(Process{.pid = pid, .partition_uuid = partition});
  }

  /// The mode is checked too, because a container that has one partition sees only one node.
  bool IsPartitioned() const {
    return kfd_gpu_.nodes.size() > 1 || (compute_mode_.ends_with("px") && compute_mode_ != "spx");
  }

  std::string Text(std::string_view file) const {
    return drm::ReadText(fmt::format("{}/{}", TheCard().device, file)).value_or("");
  }

  KfdContext& kfd_;
  Sensors sensors_;
  // If the GPU is partitioned, its partitions are in the same order as these nodes.
  KfdGpu kfd_gpu_;
  std::vector<Reading> kfd_bytes_;  // The memory that processes use on each node.
  std::string compute_mode_;
  double unexplained_ = HUGE_VAL;
  std::chrono::nanoseconds next_sweep_{};
};

}  // namespace

std::unique_ptr<VendorDevice> MakeDevice(drm::CardContext context, KfdContext& kfd) {
  return std::make_unique<AmdDevice>(std::move(context), kfd);
}

}  // namespace gpuward::probe::amd
