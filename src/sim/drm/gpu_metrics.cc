#include "sim/drm/gpu_metrics.h"

#include <cmath>
#include <cstring>

#include "sim/drm/card.h"

namespace gpuward::sim {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
template <typename Number>
using Eight = std::array<Number, 8>;

// The simulator uses structs and the probe uses offsets, so that each checks the other.
struct Header {
  U16 size;
  std::uint8_t format, revision;
};

struct Version13 {
  Header header;
  U16 edge, hotspot, memory_temperature;
  std::array<U16, 3> regulator_temperatures;
  U16 gfx_busy, memory_busy, media_busy, power;
  U64 energy, time;
  std::array<U16, 7> average_clocks;
  U16 core_clock, soc_clock, memory_clock;
  std::array<U16, 4> video_clocks;
  U32 chip_throttle_bits;
  std::array<U16, 4> fan_and_pcie;
  std::array<U32, 2> busy_sums;
  std::array<U16, 4> hbm_temperatures;
  U64 firmware_time;
  std::array<U16, 4> voltages;
  U64 throttle_bits;
};
static_assert(sizeof(Version13) == 120);

struct PartitionBlock {
  Eight<U32> busy;
  std::array<U16, 36> media_busy;
  Eight<U64> busy_sums, below_limit_sums;
};

struct Version17 {
  Header header;
  U16 hotspot, memory_temperature, regulator_temperature, power, gfx_busy, memory_busy;
  U64 bandwidth, energy, time;
  U32 cycles, prochot_count, power_count, socket_heat_count, regulator_heat_count,
      memory_heat_count;
  U32 clock_locks;
  std::array<U16, 4> link_shapes;
  std::array<U32, 2> busy_sums;
  U64 pcie_bandwidth_sum, pcie_bandwidth, recoveries, replays, replay_rollovers;
  std::array<U32, 2> naks;
  Eight<U64> link_read, link_written;
  Eight<U16> link_up;
  U16 padding;
  U64 firmware_time;
  Eight<U16> core_clocks;
  std::array<U16, 12> other_clocks;
  U16 memory_clock, partitions;
  Eight<PartitionBlock> blocks;
  U32 other_end_recoveries;
};
static_assert(sizeof(Version17) == 2208);

/// Fills in a table. All bits are set at first, as in the kernel's table.
template <typename Table>
class TableBuilder {
 public:
  TableBuilder(const SimGpu& gpu, double seconds, std::uint8_t revision)
      : gpu_(gpu), seconds_(seconds) {
    std::memset(&table, 0xFF, sizeof table);
    table.header = {sizeof table, 1, revision};
    Set(table.hotspot, "hotspot_temperature_celsius");
    Set(table.memory_temperature, "memory_temperature_celsius");
    Set(table.gfx_busy, "utilization_ratio", 100);
    Set(table.memory_busy, "memory_busy_ratio", 100);
    Set(table.power, "power_watts");
    Set(table.memory_clock, "memory_clock_hertz", 1e-6);
  }

  template <typename Number>
  void Set(Number& field, ValueKey key, double times = 1) const {
    if (ErrnoFor(gpu_, key) == 0)
      field = static_cast<Number>(std::llround(gpu_.At(key, seconds_) * times));
  }

  std::string Bytes() const { return {reinterpret_cast<const char*>(&table), sizeof table}; }

  Table table;

 private:
  const SimGpu& gpu_;
  double seconds_;
};

std::string Radeon(const SimGpu& gpu, double seconds) {
  TableBuilder<Version13> fill(gpu, seconds, 3);
  Version13& table = fill.table;
  fill.Set(table.edge, "temperature_celsius");
  fill.Set(table.media_busy, "media_utilization_ratio", 100);
  fill.Set(table.core_clock, "core_clock_hertz", 1e-6);
  table.energy = 0;
  const auto bit = [&](ThrottleBit reason, int position) {
    return U64{IsThrottled(gpu, reason, seconds)} << position;
  };
  table.throttle_bits = bit(ThrottleBit::kPower, 0) | bit(ThrottleBit::kThermal, 35) |
                        bit(ThrottleBit::kHardwareThermal, 47);
  return fill.Bytes();
}

std::string Instinct(const SimGpu& gpu, double seconds) {
  TableBuilder<Version17> fill(gpu, seconds, 7);
  Version17& table = fill.table;
  if (ErrnoFor(gpu, "energy_joules") == 0)
    table.energy = static_cast<U64>(Energy(gpu, seconds) * 65536);
  fill.Set(table.replays, "pcie_replays");
  fill.Set(table.replay_rollovers, "pcie_replay_rollovers");
  const auto count = [&](ThrottleBit reason) {
    return IsThrottled(gpu, reason, seconds) ? static_cast<U32>(seconds * 1000) : 0;
  };
  table.prochot_count = count(ThrottleBit::kHardwareThermal);
  table.power_count = count(ThrottleBit::kPower);
  table.socket_heat_count = count(ThrottleBit::kThermal);

  const auto links = static_cast<std::size_t>(std::min(gpu["active_links"].idle, 8.0));
  std::fill_n(table.link_up.begin(), std::min(gpu.LinkPorts(), 8U), 0);
  for (std::size_t link = 0; link < links; ++link) {
    const auto share = [&](ValueKey rate) {
      return static_cast<U64>(gpu.Accumulated(rate, seconds) / 1024) / links;
    };
    table.link_up[link] = 1;
    table.link_read[link] = share("link_rx_bytes_per_second");
    table.link_written[link] = share("link_tx_bytes_per_second");
  }
  for (U16& clock : table.core_clocks) fill.Set(clock, "core_clock_hertz", 1e-6);

  // Only the partitions that have a process do any work.
  const unsigned partitions = PartitionCount(gpu);
  table.partitions = static_cast<U16>(partitions);
  for (unsigned partition = 0; partition < partitions; ++partition) {
    const bool used = std::ranges::any_of(gpu.ProcessSlots(), [&](const SimProcess& p) {
      return p.RunsAt(seconds) && p.partition == partition;
    });
    for (U32& die : std::span(table.blocks[partition].busy).first(kMaxPartitions / partitions)) {
      fill.Set(die, "utilization_ratio", used ? 100 : 0);
    }
  }
  return fill.Bytes();
}

}  // namespace

std::string GpuMetrics(const SimGpu& gpu, double seconds) {
  return gpu.Has("partitions") ? Instinct(gpu, seconds) : Radeon(gpu, seconds);
}

}  // namespace gpuward::sim
