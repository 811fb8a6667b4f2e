// Generates the files of amdgpu and KFD.

#include <bit>
#include <optional>

#include <fmt/core.h>

#include "sim/drm/card.h"
#include "sim/drm/gpu_metrics.h"
#include "sim/drm/layout.h"

namespace gpuward::sim {
namespace {

void AddHwmon(SimGpu& gpu, const TreeFolder& hwmon) {
  hwmon.Fixed("name", "amdgpu");
  const auto sensor = [&](std::string_view channel, std::string_view label, ValueKey key,
                          double times) {
    if (gpu.Has(key)) hwmon.Fixed(fmt::format("{}_label", channel), label);
    hwmon.Number(fmt::format("{}_input", channel), key, times);
  };
  sensor("temp1", "edge", "temperature_celsius", 1000);
  sensor("temp2", "junction", "hotspot_temperature_celsius", 1000);
  sensor("temp3", "mem", "memory_temperature_celsius", 1000);
  sensor("freq1", "sclk", "core_clock_hertz", 1);
  sensor("freq2", "mclk", "memory_clock_hertz", 1);
  hwmon.Number("temp1_crit", "slowdown_temperature_celsius", 1000, AccessEffect::kEntersDriver);
  hwmon.Number("temp1_emergency", "shutdown_temperature_celsius", 1000,
               AccessEffect::kEntersDriver);
  hwmon.Fixed("power1_label", "PPT");
  hwmon.Number(gpu.Has("partitions") ? "power1_input" : "power1_average", "power_watts", 1e6);
  AddPowerLimit(gpu, hwmon, "power1_cap");
  hwmon.Number("fan1_input", "fan_speed_rpm");
  hwmon.Number("pwm1", "fan_speed_ratio", 255);
}

void AddRas(const SimGpu& gpu, const TreeFolder& ras) {
  if (!gpu.Has("ecc_enabled")) return;
  ras.Fixed("features",
            fmt::format("feature mask: {:#x}", gpu["ecc_enabled"].idle == 0 ? 0 : 0x3FFF));
  const auto block = [&](std::string_view name, ValueKey uncorrected, ValueKey corrected,
                         std::optional<ValueKey> deferred = {}) {
    ras.Dynamic(fmt::format("{}_err_count", name), AccessEffect::kWakes,
                [=, &gpu](double now) -> FileContent {
                  if (ErrnoFor(gpu, uncorrected) == EBUSY) return std::unexpected(EINVAL);
                  return fmt::format(
                      "ue: {:.0f}\nce: {:.0f}\n{}", gpu.At(uncorrected, now),
                      gpu.At(corrected, now),
                      deferred ? fmt::format("de: {:.0f}\n", gpu.At(*deferred, now)) : "");
                });
  };
  block("umc", "ecc_uncorrected_volatile_errors", "ecc_corrected_volatile_errors",
        ValueKey("ecc_deferred_errors"));
  block("gfx", "compute_uncorrected_errors", "compute_corrected_errors");
  block("mmhub", "non_compute_uncorrected_errors", "non_compute_corrected_errors");
  ras.Dynamic("gpu_vram_bad_pages", AccessEffect::kEntersDriver, [&gpu](double now) {
    std::string lines;
    const auto reserved =
        static_cast<int>(std::min(gpu.At("retired_uncorrected_pages", now), 1000.0));
    for (int page = 0; page < reserved; ++page)
      lines += fmt::format("{:#010x} : 0x00001000 : R\n", page);
    return gpu.At("page_retirement_pending", now) == 0 ? lines
                                                       : lines + "0x00ffffff : 0x00001000 : P\n";
  });
}

/// Each partition but the first has a platform device, whether it is in use or not.
void AddPartitions(const CardFolders& card) {
  if (!card.gpu.Has("partitions")) return;
  constexpr std::array kModes{"SPX", "DPX", "QPX", "CPX"};
  card.device.Fixed("current_compute_partition",
                    kModes[std::bit_width(PartitionCount(card.gpu)) - 1]);
  card.device.Fixed("current_memory_partition", "NPS1");
  for (int partition = 1; partition < static_cast<int>(kMaxPartitions); ++partition) {
    const int minor = RenderMinor(card.state, card.gpu) + partition;
    const TreeFolder device =
        card.root / fmt::format("sys/devices/platform/amdgpu_xcp_{}", minor - 129);
    device.Fixed("uevent", fmt::format("MODALIAS=platform:amdgpu_xcp_{}", minor - 129));
    AddDrmNodes(card.root, device, 1000 + minor, minor);
  }
}

struct SimKfdNode {
  int Id() const { return 1000 + number; }

  int number;
  const SimGpu& gpu;
  unsigned partition;
};

void AddKfdNode(const SimState& state, const TreeFolder& folder, const SimKfdNode& node,
                std::span<const SimKfdNode> all) {
  const SimGpu& gpu = node.gpu;
  const unsigned partitions = PartitionCount(gpu);
  const bool instinct = gpu.Has("partitions");
  folder.Fixed("gpu_id", std::to_string(node.Id()));
  folder.Fixed("properties",
               fmt::format("cpu_cores_count 0\nsimd_count {}\ngfx_target_version {}\nlocation_id "
                           "{}\ndomain {}\ndrm_render_minor {}\nnum_xcc {}",
                           1216 / partitions, instinct ? 90402 : 110001,
                           gpu.pci_bus << 8 | gpu.pci_device << 3 | node.partition, gpu.pci_domain,
                           RenderMinor(state, gpu) + static_cast<int>(node.partition),
                           instinct ? kMaxPartitions / partitions : 1));
  (folder / "mem_banks/0")
      .Fixed("properties", fmt::format("heap_type 1\nsize_in_bytes {:.0f}",
                                       gpu["memory_total_bytes"].idle / partitions));
  // A real node lists every partition of its hive. Links between the first partitions are enough
  // here.
  for (int link = 0; const SimKfdNode& peer : all) {
    if (&peer.gpu == &gpu || node.partition + peer.partition > 0 || !gpu.Has("active_links") ||
        !peer.gpu.Has("active_links"))
      continue;
    (folder / fmt::format("io_links/{}", link++))
        .Fixed("properties", fmt::format("type 11\nnode_from {}\nnode_to {}\nweight 15",
                                         node.number, peer.number));
  }
}

/// A process has a file for every node, even for the nodes that it does not use.
void AddKfdProcesses(const TreeFolder& proc, std::span<const SimKfdNode> nodes) {
  std::map<std::uint32_t, std::map<int, const SimProcess*>> uses;
  for (const SimKfdNode& node : nodes) {
    for (const SimProcess& process : node.gpu.ProcessSlots()) {
      if (process.pid != 0 && process.Has(SimContext::kCompute) &&
          process.partition == node.partition)
        uses[process.pid][node.Id()] = &process;
    }
  }
  for (auto& [pid, by_node] : uses) {
    for (const SimKfdNode& node : nodes) {
      (proc / std::to_string(pid))
          .Dynamic(fmt::format("vram_{}", node.Id()), AccessEffect::kNone,
                   [process = by_node[node.Id()]](double now) {
                     return fmt::format("{}\n",
                                        process && process->RunsAt(now) ? process->memory : 0);
                   });
    }
  }
}

}  // namespace

void AddAmd(const CardFolders& card) {
  const SimGpu& gpu = card.gpu;
  const TreeFolder& device = card.device;
  if (gpu.uuid.View().starts_with("GPU-"))
    device.Fixed("unique_id", gpu.uuid.View().substr(4), AccessEffect::kEntersDriver);
  device.Fixed("serial_number", gpu.serial.View());
  device.Fixed("product_number", "000-000000-01");
  device.Number("gpu_busy_percent", "utilization_ratio", 100);
  device.Number("mem_busy_percent", "memory_busy_ratio", 100);
  device.Number("mem_info_vram_total", "memory_total_bytes", 1, AccessEffect::kNone);
  device.Number("mem_info_vram_used", "memory_used_bytes", AccessEffect::kNone,
                [&gpu](double now) { return MemoryUsed(gpu, now); });
  device.Number("mem_info_gtt_used", "host_memory_used_bytes", 1, AccessEffect::kNone);
  device.Number("pcie_replay_count", "pcie_replays");
  device.Dynamic("gpu_metrics", AccessEffect::kWakes,
                 [&gpu](double now) { return GpuMetrics(gpu, now); });
  const auto levels = [&](std::string_view name, ValueKey highest) {
    if (gpu.Has(highest))
      device.Fixed(name, fmt::format("0: 96Mhz\n1: {:.0f}Mhz *", gpu[highest].idle / 1e6),
                   AccessEffect::kWakes);
  };
  levels("pp_dpm_sclk", "max_core_clock_hertz");
  levels("pp_dpm_mclk", "max_memory_clock_hertz");
  AddOverdrive(card);
  AddHwmon(card.gpu, device / fmt::format("hwmon/hwmon{}", PositionOf(card.state, gpu) + 2));
  AddRas(gpu, device / "ras");
  AddPartitions(card);
  AddAmdReset(card);
}

void AddKfd(const SimState& state, const TreeFolder& root) {
  std::vector<SimKfdNode> nodes;
  for (const SimGpu& gpu : state.Gpus()) {
    if (gpu.driver != KernelDriver::kAmdgpu || !IsStarted(gpu)) continue;
    for (unsigned partition = 0; partition < PartitionCount(gpu); ++partition)
      nodes.push_back({static_cast<int>(nodes.size()) + 1, gpu, partition});
  }
  if (nodes.empty()) return;
  const TreeFolder kfd = root / "sys/class/kfd/kfd";
  (kfd / "topology/nodes/0").Fixed("properties", "cpu_cores_count 96\nsimd_count 0");
  for (const SimKfdNode& node : nodes)
    AddKfdNode(state, kfd / fmt::format("topology/nodes/{}", node.number), node, nodes);
  (kfd / "topology").Fixed(kGenerationFile, std::to_string(state.changes));
  AddKfdProcesses(kfd / "proc", nodes);
}

}  // namespace gpuward::sim
