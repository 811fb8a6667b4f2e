#include "export/otlp/hardware_metrics.h"

#include <algorithm>

#include "model/catalogue/catalogue.h"

namespace gpuward::exporter::otlp {
namespace {

using enum Instrument;
using enum ValueType;

/// The catalogue's column `otel` says which readings each of these metrics has. The types are the
/// conventions' too, because some back ends refuse a metric that other senders give another type.
constexpr std::array<MetricDescription, 11> kCatalogueMetrics{{
    {"hw.gpu.utilization", "1", kGauge, kDouble,
     "The fraction of time in which the GPU worked on the task."},
    {"hw.gpu.memory.usage", "By", kUpDownCounter, kInteger, "The GPU's memory that is in use."},
    {"hw.gpu.memory.limit", "By", kUpDownCounter, kInteger, "The size of the GPU's memory."},
    {"hw.gpu.io", "By", kCounter, kInteger, "The bytes that the GPU has moved over PCIe."},
    {"hw.errors", "{error}", kCounter, kInteger, "The GPU's ECC errors."},
    {"hw.power", "W", kGauge, kDouble, "The power that the GPU draws."},
    {"hw.energy", "J", kCounter, kDouble, "The energy that the GPU has used."},
    {"hw.temperature", "Cel", kGauge, kDouble, "The temperature at one of the GPU's sensors."},
    {"hw.temperature.limit", "Cel", kGauge, kDouble,
     "A temperature at which the GPU slows or stops."},
    {"hw.fan.speed", "rpm", kGauge, kInteger, "The speed of the GPU's fan."},
    {"hw.fan.speed_ratio", "1", kGauge, kDouble,
     "The speed of the GPU's fan, as a fraction of its maximum."},
}};
constexpr MetricDescription kMemoryUtilization{"hw.gpu.memory.utilization", "1", kGauge, kDouble,
                                               "The fraction of the GPU's memory that is in use."};
constexpr MetricDescription kStatus{"hw.status", "1", kUpDownCounter, kInteger,
                                    "1 for the GPU's state of health, and 0 for the others."};

struct DescribedGpu {
  const Gpu& gpu;
  std::string attributes;
};

std::string AttributesOf(const Node& node, const Gpu& gpu) {
  std::string bytes;
  AttributeWriter attributes(bytes, kPointAttributes);
  attributes.Text("hw.id", gpu.identity.uuid);
  attributes.Text("hw.type", "gpu");
  attributes.Text("hw.name", HardwareName(gpu.index));
  attributes.Text("hw.vendor", TraitsOf(gpu.vendor).name);
  attributes.Text("hw.model", gpu.identity.name);
  attributes.Text("hw.serial_number", AttributeOf(gpu, "serial"));
  attributes.Text("hw.driver_version", DriverVersionOf(node, gpu.vendor));
  const std::string_view vbios = AttributeOf(gpu, "vbios_version");
  attributes.Text("hw.firmware_version",
                  vbios.empty() ? AttributeOf(gpu, "gfx_firmware_version") : vbios);
  // Many back ends keep the resource's attributes apart from the series.
  if (!node.simulation.empty()) attributes.Flag("gpuward.simulated", true);
  return bytes;
}

void AddPoint(MetricWriter& out, std::string attributes, std::span<const FixedLabel> labels,
              double value) {
  for (const auto& [key, text] : labels)
    AttributeWriter(attributes, kPointAttributes).Text(key, text);
  out.AddPoint(attributes, value);
}

std::string_view StateOf(Health health) {
  if (health == Health::kOk) return "ok";
  return health == Health::kWarning ? "degraded" : "failed";
}

void AddReadings(MetricWriter& out, std::span<const DescribedGpu> gpus, const MetricInfo& row) {
  for (const auto& [gpu, attributes] : gpus) {
    if (const Reading& reading = gpu.sample.readings[row.id])
      AddPoint(out, attributes, row.otel.labels, *reading * row.otel.scale);
  }
}

}  // namespace

void WriteHardwareMetrics(MetricWriter& out, const Node& node) {
  std::vector<DescribedGpu> gpus;
  gpus.reserve(node.gpus.size());
  for (const Gpu& gpu : node.gpus) gpus.push_back({gpu, AttributesOf(node, gpu)});
  for (const MetricDescription& metric : kCatalogueMetrics) {
    out.StartMetric(metric);
    for (const MetricInfo& row : Catalogue()) {
      if (row.otel.name == metric.name) AddReadings(out, gpus, row);
    }
  }
  out.StartMetric(kMemoryUtilization);
  for (const auto& [gpu, attributes] : gpus) {
    const Reading& used = gpu.sample.readings[Metric::kMemoryUsed];
    const double total = gpu.sample.readings[Metric::kMemoryTotal].value_or(0);
    if (used && total > 0) out.AddPoint(attributes, *used / total);
  }
  out.StartMetric(kStatus);
  for (const auto& [gpu, attributes] : gpus) {
    for (const std::string_view state : NameList("ok", "degraded", "failed", "predicted_failure")) {
      AddPoint(out, attributes, std::array{FixedLabel{"hw.state", state}},
               state == StateOf(gpu.health) ? 1 : 0);
    }
  }
}

}  // namespace gpuward::exporter::otlp
