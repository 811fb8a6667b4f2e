#include "probe/amd/gpu_metrics.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "probe/measure.h"

namespace gpuward::probe::amd {
namespace {

enum class TableItem {
  kEdge,
  kHotspot,
  kMemoryTemperature,
  kGfxBusy,
  kMemoryBusy,
  kMediaBusy,
  kPower,
  kEnergy,
  kCoreClock,
  kMemoryClock,
  kThrottleBits,
  kProchotCount,
  kPowerCount,
  kSocketHeatCount,
  kRegulatorHeatCount,
  kMemoryHeatCount,
  kReplays,
  kRollovers,
  kLinkRead,
  kLinkWritten,
  kLinkState,
  kBusyDies,
};
using enum TableItem;

/// The position of an item in the table: `count` little-endian numbers of `width` bytes each.
struct TableField {
  TableItem item;
  std::size_t offset;
  std::size_t width = 2;
  std::size_t count = 1;
};
using Layout = std::vector<TableField>;

constexpr std::size_t kHeaderSize = 4;
constexpr std::size_t kDies = 8;
constexpr std::size_t kLinks = 8;
constexpr UnitScale kEnergyUnit{1, 65536};
// RDNA 3 sets the hotspot's throttle bit while idle. No card's real limit is below this value.
constexpr double kMinThrottlingHotspotCelsius = 85;

Layout operator+(Layout a, const Layout& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Returns the layout of versions 1.6 to 1.8. From 1.7 on, an extra field shifts the later fields
/// by 8 bytes.
Layout PartitionedLayout(std::size_t shift, std::size_t clocks, std::size_t block) {
  Layout layout{{kEnergy, 16 + shift, 8},
                {kProchotCount, 36 + shift, 4},
                {kPowerCount, 40 + shift, 4},
                {kSocketHeatCount, 44 + shift, 4},
                {kRegulatorHeatCount, 48 + shift, 4},
                {kMemoryHeatCount, 52 + shift, 4},
                {kReplays, 104 + shift, 8},
                {kRollovers, 112 + shift, 8},
                {kLinkRead, 128 + shift, 8, kLinks},
                {kLinkWritten, 192 + shift, 8, kLinks},
                {kCoreClock, clocks, 2, kDies},
                {kMemoryClock, clocks + 40}};
  if (shift > 0) layout.push_back({kLinkState, 264, 2, kLinks});
  for (std::size_t partition = 0; partition < kDies; ++partition) {
    layout.push_back({kBusyDies, clocks + 48 + partition * block, 4, kDies});
  }
  return layout;
}

/// The offsets come from the structs in the kernel's kgd_pp_interface.h. Format 2 also has an
/// activity field. That field is skipped, because some APUs report it in percent and others in
/// hundredths of a percent.
const Layout* FixedLayout(int format, int revision) {
  // clang-format off
  static const std::map<std::pair<int, int>, Layout> layouts = [] {
    const Layout radeon{{kEdge, 4}, {kHotspot, 6}, {kMemoryTemperature, 8}, {kGfxBusy, 16},
                        {kMemoryBusy, 18}, {kMediaBusy, 20}, {kPower, 22}, {kEnergy, 24, 8},
                        {kCoreClock, 54}, {kMemoryClock, 58}};
    const Layout mi300{{kHotspot, 4}, {kMemoryTemperature, 6}, {kPower, 10}, {kGfxBusy, 12},
                       {kMemoryBusy, 14}};
    const Layout apu{{kEdge, 4}, {kPower, 40}, {kCoreClock, 76}, {kMemoryClock, 80}};
    const Layout later_apu = apu + Layout{{kThrottleBits, 120, 8}};
    return std::map<std::pair<int, int>, Layout>{
        {{1, 0}, {{kEdge, 16}, {kHotspot, 18}, {kMemoryTemperature, 20}, {kGfxBusy, 28},
                  {kMemoryBusy, 30}, {kMediaBusy, 32}, {kPower, 34}, {kCoreClock, 54},
                  {kMemoryClock, 58}}},
        {{1, 1}, radeon},
        {{1, 2}, radeon},
        {{1, 3}, radeon + Layout{{kThrottleBits, 112, 8}}},
        {{1, 4}, mi300 + Layout{{kMediaBusy, 16, 2, 4}, {kEnergy, 24, 8}, {kReplays, 88, 8},
                                {kRollovers, 96, 8}, {kLinkRead, 104, 8, kLinks},
                                {kLinkWritten, 168, 8, kLinks}, {kCoreClock, 240, 2, kDies},
                                {kMemoryClock, 280}}},
        {{1, 5}, mi300 + Layout{{kMediaBusy, 16, 2, 4}, {kEnergy, 88, 8}, {kReplays, 152, 8},
                                {kRollovers, 160, 8}, {kLinkRead, 176, 8, kLinks},
                                {kLinkWritten, 240, 8, kLinks}, {kCoreClock, 312, 2, kDies},
                                {kMemoryClock, 352}}},
        {{1, 6}, mi300 + PartitionedLayout(0, 264, 168)},
        {{1, 7}, mi300 + PartitionedLayout(8, 296, 232)},
        {{1, 8}, mi300 + PartitionedLayout(8, 296, 440)},
        {{2, 0}, {{kEdge, 16}, {kPower, 44}, {kCoreClock, 80}, {kMemoryClock, 84}}},
        {{2, 1}, apu},
        {{2, 2}, later_apu},
        {{2, 3}, later_apu},
        {{2, 4}, later_apu},
        {{3, 0}, {{kEdge, 4}, {kGfxBusy, 42}, {kMediaBusy, 44}, {kPower, 112, 4},
                  {kCoreClock, 174}, {kMemoryClock, 186}}},
    };
  }();
  // clang-format on
  const auto found = layouts.find({format, revision});
  return found == layouts.end() ? nullptr : &found->second;
}

/// Returns nothing if the number is beyond the end of the table, or if all of its bits are set.
std::optional<std::uint64_t> NumberAt(std::string_view bytes, std::size_t offset,
                                      std::size_t width) {
  if (offset + width > bytes.size()) return std::nullopt;
  std::uint64_t number = 0;
  std::memcpy(&number, bytes.data() + offset, width);
  return number == UINT64_MAX >> (64 - 8 * width) ? std::nullopt : std::optional(number);
}

/// Version 1.9 describes itself: it has a count, and then a tag and values for each attribute.
Layout DescribedLayout(std::string_view bytes) {
  static const std::map<std::uint64_t, TableItem> items{{0, kHotspot},
                                                        {1, kMemoryTemperature},
                                                        {3, kPower},
                                                        {4, kGfxBusy},
                                                        {5, kMemoryBusy},
                                                        {7, kEnergy},
                                                        {10, kProchotCount},
                                                        {11, kPowerCount},
                                                        {12, kSocketHeatCount},
                                                        {13, kRegulatorHeatCount},
                                                        {14, kMemoryHeatCount},
                                                        {25, kReplays},
                                                        {26, kRollovers},
                                                        {29, kLinkRead},
                                                        {30, kLinkWritten},
                                                        {31, kLinkState},
                                                        {33, kCoreClock},
                                                        {37, kMemoryClock},
                                                        {40, kBusyDies},
                                                        {42, kMediaBusy}};
  Layout layout;
  std::size_t offset = kHeaderSize + 4;
  for (auto left = NumberAt(bytes, kHeaderSize, 4).value_or(0); left > 0; --left) {
    const std::optional<std::uint64_t> tag = NumberAt(bytes, offset, 8);
    if (!tag || (*tag >> 20 & 0xF) > 7) break;
    const std::size_t width = std::size_t{1} << (*tag >> 21 & 3);
    const std::size_t count = *tag & 0x3FF;
    if (const auto item = items.find(*tag >> 10 & 0x3FF); item != items.end()) {
      layout.push_back({item->second, offset + 8, width, count});
    }
    offset += 8 + width * count;
  }
  return layout;
}

class MetricsTable {
 public:
  MetricsTable(std::string_view bytes, const Layout& layout) : bytes_(bytes), layout_(layout) {}

  std::vector<Reading> All(TableItem item, UnitScale unit = {}) const {
    std::vector<Reading> values;
    for (const TableField& field : layout_) {
      for (std::size_t i = 0; field.item == item && i < field.count; ++i) {
        const auto number = NumberAt(bytes_, field.offset + i * field.width, field.width);
        values.push_back(number ? unit.Convert(static_cast<double>(*number))
                                : Absent(Missing::kNotSupported));
      }
    }
    return values;
  }
  Reading Mean(TableItem item, UnitScale unit = {}) const {
    return Combine(Combination::kMean, All(item, unit));
  }
  Reading Sum(TableItem item, UnitScale unit = {}) const {
    return Combine(Combination::kSum, All(item, unit));
  }

  std::optional<std::uint64_t> Bits(TableItem item) const {
    const auto field = std::ranges::find(layout_, item, &TableField::item);
    return field == layout_.end() ? std::nullopt : NumberAt(bytes_, field->offset, field->width);
  }

 private:
  std::string_view bytes_;
  const Layout& layout_;
};

/// Decodes the bits that are the same on every chip. They come from the kernel's amdgpu_smu.h.
void ReadThrottleBits(std::uint64_t bits, Readings& readings) {
  constexpr int kHotspotBit = 36;
  if (readings[Metric::kHotspotTemperature].value_or(kMinThrottlingHotspotCelsius) <
      kMinThrottlingHotspotCelsius) {
    bits &= ~(1ULL << kHotspotBit);
  }
  const auto any = [&](int first, int count) {
    return (bits >> first & ((1U << count) - 1)) != 0 ? 1 : 0;
  };
  readings[Metric::kThrottlePowerCap] = any(0, 8);
  readings[Metric::kThrottleCurrentLimit] = any(16, 8);
  readings[Metric::kThrottleThermal] = any(32, 12);
  readings[Metric::kThrottleHardwareThermal] = any(44, 4);
}

}  // namespace

Reading GpuMetrics::UtilizationOf(int partition, int dies) const {
  const auto count = std::min<std::size_t>(dies, kDies);
  const std::size_t first = partition * (dies_by_partition ? kDies : count);
  if (partition < 0 || first + count > busy_dies.size()) return Absent(Missing::kNotSupported);
  return Combine(Combination::kMean, std::span(busy_dies).subspan(first, count));
}

std::optional<GpuMetrics> ParseGpuMetrics(std::string_view bytes) {
  if (bytes.size() < kHeaderSize) return std::nullopt;
  GpuMetrics metrics{.format = static_cast<std::uint8_t>(bytes[2]),
                     .revision = static_cast<std::uint8_t>(bytes[3])};
  bytes = bytes.substr(0, NumberAt(bytes, 0, 2).value_or(0));
  const bool describes_itself = metrics.format == 1 && metrics.revision == 9;
  const Layout described = describes_itself ? DescribedLayout(bytes) : Layout();
  const Layout* layout =
      describes_itself ? &described : FixedLayout(metrics.format, metrics.revision);
  if (!layout) return std::nullopt;

  const MetricsTable table(bytes, *layout);
  const bool apu = metrics.format > 1;
  Readings& readings = metrics.readings;
  // A missing sensor is not always marked as missing: Navi 10 reports its memory at 0 degrees.
  readings[Metric::kTemperature] = NonZero(table.Mean(kEdge, Celsius(apu ? 100 : 1)));
  readings[Metric::kHotspotTemperature] = NonZero(table.Mean(kHotspot, Celsius(1)));
  readings[Metric::kMemoryTemperature] = NonZero(table.Mean(kMemoryTemperature, Celsius(1)));
  readings[Metric::kUtilization] = table.Mean(kGfxBusy, kPercent);
  readings[Metric::kMemoryBusy] = table.Mean(kMemoryBusy, kPercent);
  readings[Metric::kMediaUtilization] = table.Mean(kMediaBusy, kPercent);
  readings[Metric::kPower] = NonZero(table.Mean(kPower, apu ? kMilli : UnitScale()));
  readings[Metric::kEnergy] = NonZero(table.Sum(kEnergy, kEnergyUnit));
  readings[Metric::kCoreClock] = table.Mean(kCoreClock, kMega);
  readings[Metric::kMemoryClock] = table.Mean(kMemoryClock, kMega);
  readings[Metric::kPcieReplays] = table.Sum(kReplays);
  readings[Metric::kPcieReplayRollovers] = table.Sum(kRollovers);
  readings[Metric::kActiveLinks] = table.Sum(kLinkState, {.max = 1});
  readings[Metric::kLinkPorts] = NonZero(static_cast<double>(std::ranges::count_if(
      table.All(kLinkState), [](const Reading& state) { return state.has_value(); })));
  if (const auto bits = table.Bits(kThrottleBits)) ReadThrottleBits(*bits, readings);

  metrics.link_read_bytes = table.Sum(kLinkRead, kKibi);
  metrics.link_written_bytes = table.Sum(kLinkWritten, kKibi);
  metrics.throttle_counts[Metric::kThrottlePowerCap] = table.Sum(kPowerCount);
  metrics.throttle_counts[Metric::kThrottleHardwareThermal] = table.Sum(kProchotCount);
  metrics.throttle_counts[Metric::kThrottleThermal] = Combine(
      Combination::kSum, std::array{table.Sum(kSocketHeatCount), table.Sum(kRegulatorHeatCount),
                                    table.Sum(kMemoryHeatCount)});
  metrics.busy_dies = table.All(kBusyDies, kPercent);
  metrics.dies_by_partition = !describes_itself;
  return metrics;
}

}  // namespace gpuward::probe::amd
