#include "export/xpum2_dialect.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "export/dialect_parts.h"
#include "model/topology.h"

namespace gpuward::exporter {
namespace {

using enum Metric;

/// A GPU, or one of its tiles, which XPU Manager calls subdevices.
struct IntelDevice {
  /// Adds `hw_name`, which names a part of the GPU such as "temp-2". The parts of one kind are
  /// numbered from 1: first one for each tile, then a second one for each tile, and so on.
  LabelSet OfPart(std::string_view kind, int position, std::string_view suffix = {}) const {
    return labels.With("hw_name",
                       fmt::format("{}-{}{}", kind, position * TileCount(*gpu) + tile + 1, suffix));
  }
  LabelSet OfGpu(std::string_view suffix = {}) const {
    return labels.With("hw_name", fmt::format("gpu-{}{}", std::int64_t{*gpu->ordinal} + 1, suffix));
  }
  LabelSet OfMemory() const { return OfPart("mem", 0).Add("hw_memory_location", "device"); }

  const Gpu* gpu;
  const Readings* readings;
  LabelSet labels;
  int tile = 0;
};

struct IntelGpu {
  /// Returns the tiles that have the metric, or else the whole GPU if that has it.
  std::vector<const IntelDevice*> DevicesWith(Metric metric) const {
    std::vector<const IntelDevice*> found;
    for (const IntelDevice& tile : tiles) {
      if ((*tile.readings)[metric]) found.push_back(&tile);
    }
    if (found.empty() && (*whole.readings)[metric]) found.push_back(&whole);
    return found;
  }

  IntelDevice whole;
  std::vector<IntelDevice> tiles = {};
};

/// Returns the labels of a catalogue row's series. `position` is the row's place in its family.
LabelSet LabelsOf(const IntelDevice& device, const DialectName& name, int position) {
  const std::string_view family = name.name;
  const std::string_view variant = name.labels.front().value;
  if (family.starts_with("hw_memory_")) return device.OfMemory();
  if (family.starts_with("hw_gpu_io_")) return device.OfGpu("-pci");
  if (family.starts_with("hw_frequency_")) return device.OfPart("freq", variant == "media" ? 1 : 0);
  if (family.starts_with("hw_temperature_")) return device.OfPart("temp", position);
  if (family.starts_with("hw_errors_"))
    return device.OfPart("errorset", variant == "correctable" ? 0 : 1).Add("hw_type", "gpu");
  if (family.starts_with("hw_gpu_utilization_"))
    return device.OfPart("engine", position, fmt::format("-{}", variant));
  // The rest is power and energy. The probe leaves a note if it cannot measure the whole card.
  const bool package = FindMetricNote(*device.gpu, kEnergy).contains("package");
  return device.OfPart("power", 0).Add("hw_sensor_location", package ? "package" : "card");
}

/// Level Zero lists a video engine twice, because the engine both decodes and encodes.
std::vector<std::string> TasksOf(EngineKind kind) {
  if (kind == EngineKind::kOther) return {};
  if (kind == EngineKind::kVideo) return {"media-decode-single", "media-encode-single"};
  if (kind == EngineKind::kVideoEnhance) return {"media-enhancement-single"};
  return {fmt::format("{}-single", EnumName(kind))};
}

/// Returns the temperature from which XPU Manager's default rules give a warning.
double WarningCelsius(const Gpu& gpu, Metric sensor) {
  if (sensor == kMemoryTemperature) return 85;
  const std::string& id = gpu.identity.pci_id;  // The exceptions are the Flex cards.
  if (id == "8086:56c1") return 95;
  return id == "8086:56c0" || id == "8086:56c2" ? 100 : 105;
}

Reading PcieRate(const Readings& readings) {
  return readings[kPcieTx] && readings[kPcieRx] ? *readings[kPcieTx] + *readings[kPcieRx]
                                                : Absent(Missing::kNotSupported);
}

Reading PcieLimit(const Readings& readings) {
  return PcieBytesPerSecond(readings[kPcieMaxGeneration].value_or(0),
                            readings[kPcieMaxLanes].value_or(0));
}

Reading PcieUtilization(const Readings& readings) {
  const Reading rate = PcieRate(readings);
  const Reading limit = PcieLimit(readings);
  return rate && limit ? *rate / *limit : Absent(Missing::kNotSupported);
}

/// Returns a list of "NUMBER:NAME:TILE:VERSION", in which each version is encoded as in a URL.
std::string FirmwareOf(const Gpu& gpu) {
  constexpr std::string_view kSuffix = "_firmware_version";
  std::vector<std::string> entries;
  for (const auto& [key, version] : gpu.sample.attributes) {
    if (!key.ends_with(kSuffix)) continue;
    std::string entry =
        fmt::format("{}:{}::", entries.size(), key.substr(0, key.size() - kSuffix.size()));
    for (const unsigned char c : version) {
      if (std::isalnum(c) != 0 || std::string_view("-_.~").contains(static_cast<char>(c))) {
        entry += static_cast<char>(c);
      } else {
        entry += c == ' ' ? "+" : fmt::format("%{:02X}", c);
      }
    }
    entries.push_back(std::move(entry));
  }
  return Join(entries, ",");
}

LabelSet InfoLabelsOf(const IntelDevice& device) {
  const Gpu& gpu = *device.gpu;
  const Readings& readings = *device.readings;
  const auto text = [](const Reading& number) { return number ? fmt::format("{}", *number) : ""; };
  const std::string_view id = gpu.identity.pci_id;
  LabelSet labels = device.OfGpu();
  labels.Add("pci_vendor_id", id.substr(0, id.find(':')));
  labels.Add("pci_device_id", id.substr(id.find(':') + 1));
  labels.Add("hw_model", gpu.identity.name).Add("hw_vendor", "Intel(R) Corporation");
  labels.Add("com_intel_subdevice_count", std::to_string(gpu.sample.tiles.size()));
  // Intel's integrated GPUs always have this address.
  labels.Add("hw_gpu_type", gpu.identity.pci_address == "0000:00:02.0" ? "integrated" : "discrete");
  AddIfKnown(labels, "hw_serial_number", AttributeOf(gpu, "serial"));
  AddIfKnown(labels, "hw_firmware_version", FirmwareOf(gpu));
  AddIfKnown(labels, "pci_lanes", text(readings[kPcieMaxLanes]));
  AddIfKnown(labels, "pci_link_gen", text(readings[kPcieMaxGeneration]));
  return labels;
}

class Xpum2Writer {
 public:
  Xpum2Writer(MetricSink& out, const Node& node) : out_(out) {
    for (const Gpu& gpu : node.gpus) {
      if (gpu.vendor != Vendor::kIntel || !gpu.ordinal) continue;
      LabelSet labels;
      labels.Add("hw_id", gpu.identity.uuid).Add("pci_bdf", gpu.identity.pci_address);
      MarkIfSimulated(labels.Add("node", node.name), node);
      IntelGpu& added = gpus_.emplace_back(IntelDevice{&gpu, &gpu.sample.readings, labels});
      for (int number = 0; const Tile& tile : gpu.sample.tiles) {
        added.tiles.push_back({&gpu, &tile.readings,
                               labels.With("com_intel_subdevice_id", std::to_string(number)),
                               number});
        ++number;
      }
    }
  }

  void WriteCatalogue() {
    for (const CatalogueFamily& family :
         FamiliesNamedBy([](const MetricInfo& metric) { return metric.xpum2.name; })) {
      out_.StartFamily({std::string(family.name), family.Type(), family.Help()});
      for (const IntelGpu& gpu : gpus_) {
        int position = 0;
        for (const MetricInfo* metric : family.members) WriteReadings(gpu, *metric, position++);
        if (family.members.front()->id == kUtilization) WriteEngines(gpu, position);
      }
    }
  }

  void WriteDerived() {
    StartDerivedFamily(out_, "hw_gpu_info");
    for (const IntelGpu& gpu : gpus_) out_.AddSample(InfoLabelsOf(gpu.whole), 1);
    StartDerivedFamily(out_, "hw_memory_utilization_ratio");
    for (const IntelGpu& gpu : gpus_) {
      for (const IntelDevice* device : gpu.DevicesWith(kMemoryUsed))
        AddReading(device->OfMemory(), MemoryRatio(*device->readings));
    }
    WritePcie("hw_gpu_io_rate_bytes_per_second", PcieRate);
    WritePcie("hw_gpu_bandwidth_limit_bytes_per_second", PcieLimit);
    WritePcie("hw_gpu_bandwidth_utilization_ratio", PcieUtilization);
    StartDerivedFamily(out_, "hw_status");
    for (const IntelGpu& gpu : gpus_) {
      WriteStatusOfGpu(gpu.whole);
      WriteStatusOfParts(gpu);
    }
  }

 private:
  void WriteReadings(const IntelGpu& gpu, const MetricInfo& metric, int position) {
    for (const IntelDevice* device : gpu.DevicesWith(metric.id)) {
      const LabelSet labels =
          WithFixedLabels(LabelsOf(*device, metric.xpum2, position), metric.xpum2);
      const double value = *(*device->readings)[metric.id];
      if (metric.xpum2.name != "hw_frequency_hertz") {
        out_.AddSample(labels, value);
        continue;
      }
      // gpuward takes one sample in each round, so that sample is all three.
      for (const std::string_view aggregation : {"min", "max", "avg"})
        out_.AddSample(labels.With("aggregation", aggregation), value);
    }
  }

  /// The single engines are numbered after the `groups` of engines that each tile has.
  void WriteEngines(const IntelGpu& gpu, int groups) {
    int number = groups * TileCount(*gpu.whole.gpu);
    for (const Engine& engine : gpu.whole.gpu->sample.engines) {
      if (!engine.instance) continue;
      for (const std::string& task : TasksOf(engine.kind)) {
        LabelSet labels = gpu.whole.labels;
        if (engine.tile) labels.Add("com_intel_subdevice_id", std::to_string(*engine.tile));
        labels.Add("hw_name", fmt::format("engine-{}-{}", ++number, task)).Add("hw_gpu_task", task);
        out_.AddSample(labels, engine.utilization_ratio);
      }
    }
  }

  void WritePcie(std::string_view name, Reading (*value_of)(const Readings&)) {
    StartDerivedFamily(out_, name);
    for (const IntelGpu& gpu : gpus_)
      AddReading(gpu.whole.OfGpu("-pci"), value_of(*gpu.whole.readings));
  }

  void WriteStatusOfGpu(const IntelDevice& whole) {
    const Readings& readings = *whole.readings;
    const LabelSet labels = whole.OfGpu().Add("hw_type", "gpu");
    AddReading(labels.With("hw_state", "reset_needed"), readings[kWedged]);
    // There is no "ecc_enabled", because Intel's alert takes every state but "ok" for a problem.
    if (const Reading& ecc = readings[kEccEnabled])
      out_.AddSample(labels.With("hw_state", "ecc_disabled"), *ecc == 0 ? 1 : 0);

    std::optional<double> throttled;
    for (const Metric reason :
         {kThrottlePowerCap, kThrottleCurrentLimit, kThrottleThermal, kThrottleHardwareThermal}) {
      if (readings[reason]) throttled = std::max(throttled.value_or(0), *readings[reason]);
    }
    if (throttled)
      AddStates(whole.OfPart("freq", 0).Add("hw_type", "frequency"), {"ok", "throttled"},
                *throttled);
  }

  void WriteStatusOfParts(const IntelGpu& gpu) {
    for (const IntelDevice* device : gpu.DevicesWith(kMemoryHealth)) {
      AddStates(device->OfPart("mem", 0).Add("hw_type", "memory"),
                {"ok", "degraded", "critical", "replace"}, *(*device->readings)[kMemoryHealth]);
    }
    for (int position = 0; const Metric sensor : {kTemperature, kMemoryTemperature}) {
      for (const IntelDevice* device : gpu.DevicesWith(sensor)) {
        LabelSet labels = device->OfPart("temp", position).Add("hw_type", "temperature");
        labels.Add("hw_sensor_location", sensor == kTemperature ? "gpu" : "memory");
        const bool hot = *(*device->readings)[sensor] >= WarningCelsius(*device->gpu, sensor);
        AddStates(labels, {"ok", "warning"}, hot ? 1 : 0);
      }
      ++position;
    }
  }

  /// Adds a 1 for the state at the position `current`, and a 0 for each other state.
  void AddStates(const LabelSet& labels, std::initializer_list<std::string_view> states,
                 double current) {
    for (int position = 0; const std::string_view state : states)
      out_.AddSample(labels.With("hw_state", state), position++ == current ? 1 : 0);
  }

  void AddReading(const LabelSet& labels, const Reading& reading) {
    if (reading) out_.AddSample(labels, *reading);
  }

  MetricSink& out_;
  std::vector<IntelGpu> gpus_;
};

}  // namespace

void WriteXpum2(MetricSink& out, const Node& node) {
  Xpum2Writer writer(out, node);
  writer.WriteCatalogue();
  writer.WriteDerived();
}

}  // namespace gpuward::exporter
