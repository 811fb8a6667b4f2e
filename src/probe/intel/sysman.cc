#include "probe/intel/sysman.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text/strings.h"
#include "probe/drm/device.h"
#include "probe/intel/tiles.h"

namespace gpuward::probe::intel {
namespace {

struct ErrorCount {
  Metric metric;
  zes_ras_error_cat_t category;
  std::optional<zes_ras_error_type_t> type = {};
};

constexpr auto kErrorCounts = std::to_array<ErrorCount>({
    {Metric::kResets, ZES_RAS_ERROR_CAT_RESET},
    {Metric::kProgrammingErrors, ZES_RAS_ERROR_CAT_PROGRAMMING_ERRORS},
    {Metric::kDriverErrors, ZES_RAS_ERROR_CAT_DRIVER_ERRORS},
    {Metric::kCacheCorrected, ZES_RAS_ERROR_CAT_CACHE_ERRORS, ZES_RAS_ERROR_TYPE_CORRECTABLE},
    {Metric::kCacheUncorrected, ZES_RAS_ERROR_CAT_CACHE_ERRORS, ZES_RAS_ERROR_TYPE_UNCORRECTABLE},
    {Metric::kComputeCorrected, ZES_RAS_ERROR_CAT_COMPUTE_ERRORS, ZES_RAS_ERROR_TYPE_CORRECTABLE},
    {Metric::kComputeUncorrected, ZES_RAS_ERROR_CAT_COMPUTE_ERRORS,
     ZES_RAS_ERROR_TYPE_UNCORRECTABLE},
    {Metric::kNonComputeCorrected, ZES_RAS_ERROR_CAT_NON_COMPUTE_ERRORS,
     ZES_RAS_ERROR_TYPE_CORRECTABLE},
    {Metric::kNonComputeUncorrected, ZES_RAS_ERROR_CAT_NON_COMPUTE_ERRORS,
     ZES_RAS_ERROR_TYPE_UNCORRECTABLE},
});

/// Returns a reading for each component, or the reason why the components could not be listed.
template <typename Components, typename Read>
std::vector<TileReading> PartsOf(const Components& components, Read read) {
  if (!components) return {{std::nullopt, Absent(components.error())}};
  std::vector<TileReading> parts;
  parts.reserve(components->size());
  for (const auto& component : *components) parts.push_back({component.Tile(), read(component)});
  return parts;
}

std::string TextOf(std::span<const char> field) {
  const std::string_view text = Trim({field.data(), strnlen(field.data(), field.size())});
  return std::string(text == "unknown" ? "" : text);
}

}  // namespace

template <typename Handle, typename Properties, typename Enumerate>
Sysman::Components<Handle, Properties> Sysman::Find(
    const Enumerate& enumerate, const ZeFunction<ze_result_t(Handle, Properties*)>& describe,
    zes_structure_type_t type) const {
  std::vector<Component<Handle, Properties>> components;
  for (Handle handle : TRY(enumerate.List(device_)))
    components.push_back({handle, TRY(describe.Fill(Typed<Properties>(type), handle))});
  return components;
}

Sysman::Sysman(const LevelZero& level_zero, zes_device_handle_t device)
    : level_zero_(level_zero),
      device_(device),
      pci_(level_zero.DevicePciGetProperties.Fill(
          Typed<zes_pci_properties_t>(ZES_STRUCTURE_TYPE_PCI_PROPERTIES), device)),
      modules_(Find(level_zero.DeviceEnumMemoryModules, level_zero.MemoryGetProperties,
                    ZES_STRUCTURE_TYPE_MEM_PROPERTIES)),
      error_sets_(Find(level_zero.DeviceEnumRasErrorSets, level_zero.RasGetProperties,
                       ZES_STRUCTURE_TYPE_RAS_PROPERTIES)),
      sensors_(Find(level_zero.DeviceEnumTemperatureSensors, level_zero.TemperatureGetProperties,
                    ZES_STRUCTURE_TYPE_TEMP_PROPERTIES)),
      xe_link_(level_zero, device) {}

void Sysman::Read(RoundPlan round, Sample& sample) {
  if (std::exchange(first_, false)) round.slowest = ReadPace::kEveryMinute;
  if (round.Enabled(Collector::kActivity)) ReadBandwidth(sample);
  if (round.Enabled(Collector::kPcie)) ReadPcie(sample.readings);
  if (round.Due(Metric::kMemoryHealth)) ReadMemoryHealth(sample);
  if (round.Enabled(Collector::kTemperature)) {
    ReadTemperature(sample, Metric::kTemperature, ZES_TEMP_SENSORS_GPU);
    ReadTemperature(sample, Metric::kMemoryTemperature, ZES_TEMP_SENSORS_MEMORY);
  }
  if (round.Due(Collector::kSettings, ReadPace::kEveryMinute)) ReadAttributes(sample);
  ReadErrors(round, sample);
  ReadState(round, sample.readings);
  xe_link_.Read(round, sample);
}

void Sysman::ReadBandwidth(Sample& sample) {
  std::map<zes_mem_handle_t, ZeResult<zes_mem_bandwidth_t>> counts;
  const auto store = [&](Metric metric, Combination how, auto read) {
    StoreByTile(sample, metric, how, PartsOf(modules_, [&](const auto& module) {
                  if (!counts.contains(module.handle))
                    counts[module.handle] =
                        level_zero_.MemoryGetBandwidth.Fill(zes_mem_bandwidth_t{}, module.handle);
                  return read(counts[module.handle], module.handle);
                }));
  };
  store(Metric::kMemoryRead, Combination::kSum,
        [](const auto& count, auto) { return NumberIn(count, &zes_mem_bandwidth_t::readCounter); });
  store(Metric::kMemoryWritten, Combination::kSum, [](const auto& count, auto) {
    return NumberIn(count, &zes_mem_bandwidth_t::writeCounter);
  });
  store(Metric::kDramActive, Combination::kMean,
        [&](const auto& count, zes_mem_handle_t module) -> Reading {
          const double max = TRY(NonZero(NumberIn(count, &zes_mem_bandwidth_t::maxBandwidth)));
          const double read = TRY(NumberIn(count, &zes_mem_bandwidth_t::readCounter));
          const double written = TRY(NumberIn(count, &zes_mem_bandwidth_t::writeCounter));
          return ShareOfTime(TRY(traffic_[module].Update(
                                 read + written, std::chrono::microseconds(count->timestamp))) /
                             max);
        });
}

void Sysman::ReadMemoryHealth(Sample& sample) const {
  StoreByTile(sample, Metric::kMemoryHealth, Combination::kMax,
              PartsOf(modules_, [&](const auto& module) -> Reading {
                const auto state = TRY(level_zero_.MemoryGetState.Fill(
                    Typed<zes_mem_state_t>(ZES_STRUCTURE_TYPE_MEM_STATE), module.handle));
                if (state.health < ZES_MEM_HEALTH_OK || state.health > ZES_MEM_HEALTH_REPLACE)
                  return Absent(Missing::kNotSupported);
                return state.health - ZES_MEM_HEALTH_OK;
              }));
}

void Sysman::ReadErrors(const RoundPlan& round, Sample& sample) const {
  constexpr ze_bool_t kClear = 0;
  std::map<zes_ras_handle_t, ZeResult<zes_ras_state_t>> states;
  for (const ErrorCount& count : kErrorCounts) {
    if (!round.Due(count.metric)) continue;
    StoreByTile(sample, count.metric, Combination::kSum,
                PartsOf(error_sets_, [&](const auto& set) -> Reading {
                  if (count.type.value_or(set.properties.type) != set.properties.type)
                    return Absent(Missing::kNotSupported);
                  if (!states.contains(set.handle)) {
                    states[set.handle] = level_zero_.RasGetState.Fill(
                        Typed<zes_ras_state_t>(ZES_STRUCTURE_TYPE_RAS_STATE), set.handle, kClear);
                  }
                  return static_cast<double>(TRY(states[set.handle]).category[count.category]);
                }));
  }
}

void Sysman::ReadPcie(Readings& readings) {
  // A counter that the GPU lacks reads 0.
  const bool traffic = pci_ && pci_->haveBandwidthCounters != 0;
  const bool replays = pci_ && pci_->haveReplayCounters != 0;
  const ZeResult<zes_pci_stats_t> none = std::unexpected(Missing::kNotSupported);
  const auto stats =
      traffic || replays ? level_zero_.DevicePciGetStats.Fill(zes_pci_stats_t{}, device_) : none;
  const std::chrono::microseconds at(stats ? stats->timestamp : 0);
  readings[Metric::kPcieReplays] =
      NumberIn(replays ? stats : none, &zes_pci_stats_t::replayCounter);
  readings[Metric::kPcieSent] = NumberIn(traffic ? stats : none, &zes_pci_stats_t::txCounter);
  readings[Metric::kPcieReceived] = NumberIn(traffic ? stats : none, &zes_pci_stats_t::rxCounter);
  readings[Metric::kPcieTx] = pcie_sent_.Update(readings[Metric::kPcieSent], at);
  readings[Metric::kPcieRx] = pcie_received_.Update(readings[Metric::kPcieReceived], at);
}

void Sysman::ReadTemperature(Sample& sample, Metric metric, zes_temp_sensors_t type) const {
  if (!IsAbsent(sample.readings[metric], Missing::kNotSupported)) return;
  StoreByTile(
      sample, metric, Combination::kMax, PartsOf(sensors_, [&](const auto& sensor) -> Reading {
        if (sensor.properties.type != type) return Absent(Missing::kNotSupported);
        return NonZero(
            Celsius(1).Convert(TRY(level_zero_.TemperatureGetState.Fill(0.0, sensor.handle))));
      }));
}

void Sysman::ReadState(const RoundPlan& round, Readings& readings) {
  round.Read(readings, Metric::kEccEnabled, [&]() -> Reading {
    const auto ecc = TRY(level_zero_.DeviceGetEccState.Fill(
        Typed<zes_device_ecc_properties_t>(ZES_STRUCTURE_TYPE_DEVICE_ECC_PROPERTIES), device_));
    if (ecc.currentState == ZES_DEVICE_ECC_STATE_UNAVAILABLE) return Absent(Missing::kNotSupported);
    return ecc.currentState == ZES_DEVICE_ECC_STATE_ENABLED ? 1 : 0;
  });
  if (readings[Metric::kWedged] || !round.Enabled(Collector::kFaults)) return;
  if (round.slowest >= ReadPace::kEvery5Seconds) {
    const auto state = level_zero_.DeviceGetState.Fill(
        Typed<zes_device_state_t>(ZES_STRUCTURE_TYPE_DEVICE_STATE), device_);
    wedged_ =
        state ? Reading((state->reset & ZES_RESET_REASON_FLAG_WEDGED) != 0) : Absent(state.error());
  }
  readings[Metric::kWedged] = Either(readings[Metric::kWedged], wedged_);
}

void Sysman::ReadAttributes(Sample& sample) const {
  drm::SetAttribute(sample, "level_zero_init", level_zero_.initialised_by);
  const auto device = level_zero_.DeviceGetProperties.Fill(
      Typed<zes_device_properties_t>(ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES), device_);
  if (device) drm::SetAttribute(sample, "serial", TextOf(device->serialNumber));
  if (device) drm::SetAttribute(sample, "board_part_number", TextOf(device->boardNumber));
  const auto firmwares = Find(level_zero_.DeviceEnumFirmwares, level_zero_.FirmwareGetProperties,
                              ZES_STRUCTURE_TYPE_FIRMWARE_PROPERTIES);
  if (!firmwares) return;
  for (const auto& [handle, firmware] : *firmwares) {
    drm::SetAttribute(sample, Lower(TextOf(firmware.name)) + "_firmware_version",
                      TextOf(firmware.version));
  }
}

const std::vector<Metric>& OnlyInSysman() {
  static const std::vector<Metric> metrics = [] {
    std::vector<Metric> only;
    for (const MetricInfo& metric : Catalogue()) {
      if (!metric.sysman.empty() && metric.i915.empty() && metric.xe.empty())
        only.push_back(metric.id);
    }
    return only;
  }();
  return metrics;
}

}  // namespace gpuward::probe::intel
