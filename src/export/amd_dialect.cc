#include "export/amd_dialect.h"

#include <algorithm>
#include <cmath>

#include "export/dialect_parts.h"
#include "export/owners.h"

namespace gpuward::exporter {
namespace {

using enum Metric;

constexpr Reading kNoValue = Absent(Missing::kNotSupported);

/// A partition, or a GPU that has none. AMD's exporter calls either one a GPU.
struct AmdDevice : DeviceRef {
  /// Returns a value of the whole GPU. Only the first partition has it, so that sums are right.
  Reading OfWholeGpu(Metric metric) const {
    const bool first = partition == nullptr || partition == &gpu->sample.partitions.front();
    return first ? gpu->sample.readings[metric] : kNoValue;
  }

  LabelSet labels;
};

/// Returns the metric in the dialect's unit. AMD's exporter has only whole numbers.
Reading ValueOf(const AmdDevice& device, Metric metric) {
  // Without this margin, a ratio of 0.29 would become 28 percent.
  constexpr double kRoundingError = 1e-6;
  const MetricInfo& info = InfoOf(metric);
  // gpu_gfx_activity is that of the whole GPU, although each partition has a utilization.
  const bool own = info.AppliesTo(DeviceLevel::kPartition) && metric != kUtilization;
  const Reading reading = own ? device.CurrentReadings()[metric] : device.OfWholeGpu(metric);
  return reading ? std::floor(*reading * info.amd.scale + kRoundingError) : reading;
}

/// The catalogue's keys name gpuward's units, so the help text has to name AMD's unit.
std::string HelpOf(const CatalogueFamily& family) {
  const std::string_view unit = UnitOf(*family.members.front());
  if (unit == "ratio") return family.Help() + " The unit is percent.";
  if (unit == "bytes") return family.Help() + " The unit is MiB.";
  if (unit == "hertz") return family.Help() + " The unit is MHz.";
  if (unit == "joules") return family.Help() + " The unit is microjoules.";
  return family.Help();
}

/// AMD's dashboards add up two names for power, so a GPU must have exactly one of them.
bool IsMi300OrLater(const Gpu& gpu) {
  const std::string_view target = AttributeOf(gpu, "gfx_target");
  return !AttributeOf(gpu, "partition_mode").empty() || target.starts_with("gfx94") ||
         target.starts_with("gfx95");
}

/// Adds up the blocks that the GPU has. The sum is missing if one of them could not be read.
Reading SumOfErrors(const AmdDevice& device, std::initializer_list<Metric> blocks) {
  Reading sum = kNoValue;
  for (const Metric block : blocks) {
    const Reading count = device.OfWholeGpu(block);
    if (IsAbsent(count, Missing::kNotSupported)) continue;
    if (!count) return count;
    sum = sum.value_or(0) + *count;
  }
  return sum;
}

Reading GigatransfersOf(const Reading& generation) {
  constexpr std::array<double, 7> kSpeeds{2, 5, 8, 16, 32, 64, 128};  // AMD truncates the 2.5.
  const double number = generation.value_or(0);
  return number >= 1 && number <= kSpeeds.size() ? kSpeeds[static_cast<std::size_t>(number) - 1]
                                                 : kNoValue;
}

struct DerivedFamily {
  DialectName name;
  Reading (*value_of)(const AmdDevice&);
};

// clang-format off
constexpr auto kDerivedFamilies = std::to_array<DerivedFamily>({
    {{"gpu_health"}, [](const AmdDevice& d) -> Reading {
       return d.gpu->health <= Health::kWarning ? 1 : 0;
     }},
    {{"gpu_package_power"}, [](const AmdDevice& d) {
       return IsMi300OrLater(*d.gpu) ? ValueOf(d, kPower) : kNoValue;
     }},
    {{"gpu_average_package_power"}, [](const AmdDevice& d) {
       return IsMi300OrLater(*d.gpu) ? kNoValue : ValueOf(d, kPower);
     }},
    {{"gpu_gfx_busy_instantaneous", {{{"xcc_index", "0"}}}}, [](const AmdDevice& d) -> Reading {
       const Reading& ratio = d.CurrentReadings()[kUtilization];
       return ratio ? std::round(*ratio * 100) : ratio;
     }},
    {{"gpu_free_vram"}, [](const AmdDevice& d) -> Reading {
       const Reading total = ValueOf(d, kMemoryTotal);
       const Reading used = ValueOf(d, kMemoryUsed);
       return total && used ? std::max(*total - *used, 0.0) : kNoValue;
     }},
    {{"gpu_ecc_correct_total"}, [](const AmdDevice& d) {
       return SumOfErrors(d, {kEccCorrectedVolatile, kComputeCorrected, kNonComputeCorrected});
     }},
    {{"gpu_ecc_uncorrect_total"}, [](const AmdDevice& d) {
       return SumOfErrors(d, {kEccUncorrectedVolatile, kComputeUncorrected, kNonComputeUncorrected});
     }},
    {{"gpu_ecc_deferred_total"}, [](const AmdDevice& d) { return d.OfWholeGpu(kEccDeferred); }},
    {{"pcie_speed"}, [](const AmdDevice& d) { return GigatransfersOf(d.OfWholeGpu(kPcieGeneration)); }},
    {{"pcie_max_speed"}, [](const AmdDevice& d) {
       return GigatransfersOf(d.OfWholeGpu(kPcieMaxGeneration));
     }},
});
// clang-format on

/// AMD's exporter has one series for each device, and its dashboards add series up. A shared device
/// therefore names only its first job and its first pod.
void AddOwners(LabelSet& labels, DeviceRef device) {
  const std::vector<Owner> owners = JobsAndPodsOn(device);
  if (const auto job = std::ranges::find_if(owners, &Owner::IsJob); job != owners.end())
    labels.Add("job_id", job->id);
  if (const auto pod = std::ranges::find(owners, OwnerKind::kPod, &Owner::kind);
      pod != owners.end()) {
    labels.Add("pod", pod->pod_name).Add("namespace", pod->pod_namespace);
    AddIfKnown(labels, "container", pod->container_name);
  }
}

void AddPartitionLabels(LabelSet& labels, DeviceRef device) {
  const std::string_view mode = AttributeOf(*device.gpu, "partition_mode");  // Such as "cpx_nps1".
  const std::size_t gap = mode.find('_');
  std::string id = mode.empty() ? "NA" : "0";
  if (device.partition) id = std::to_string(device.partition->gpu_instance);
  labels.Add("gpu_partition_id", id);
  labels.Add("gpu_compute_partition_type", mode.empty() ? "none" : mode.substr(0, gap));
  labels.Add("gpu_memory_partition_type",
             gap == std::string_view::npos ? "none" : mode.substr(gap + 1));
}

LabelSet LabelsOf(const Node& node, DeviceRef device, std::int64_t id) {
  const Gpu& gpu = *device.gpu;
  std::string_view series = AttributeOf(gpu, "product_name");
  if (series.empty()) series = gpu.identity.name;
  const std::string_view model = AttributeOf(gpu, "board_part_number");

  LabelSet labels;
  if (gpu.ordinal) labels.Add("gpu_id", std::to_string(id));
  labels.Add("gpu_uuid", device.Uuid()).Add("hostname", node.name);
  labels.Add("card_model", model.empty() ? series : model).Add("card_series", series);
  labels.Add("card_vendor", "AMD");
  AddIfKnown(labels, "serial_number", AttributeOf(gpu, "serial"));
  AddIfKnown(labels, "driver_version", DriverVersionOf(node, Vendor::kAmd));
  AddIfKnown(labels, "vbios_version", AttributeOf(gpu, "vbios_version"));
  AddPartitionLabels(labels, device);
  AddOwners(labels, device);
  MarkIfSimulated(labels, node);
  return labels;
}

/// AMD numbers the partitions of all GPUs in one sequence. A GPU that a filter hides is taken to
/// have as many partitions as the next GPU, so that hiding it renumbers nothing.
std::vector<AmdDevice> DevicesOf(const Node& node) {
  std::vector<AmdDevice> devices;
  std::int64_t next_id = 0;
  std::int64_t next_ordinal = 0;
  for (const Gpu& gpu : node.gpus) {
    if (gpu.vendor != Vendor::kAmd) continue;
    const std::vector<Partition>& partitions = gpu.sample.partitions;
    const std::int64_t count = std::max<std::int64_t>(std::ssize(partitions), 1);
    if (gpu.ordinal) next_id += std::max<std::int64_t>(*gpu.ordinal - next_ordinal, 0) * count;
    for (std::int64_t i = 0; i < count; ++i) {
      const DeviceRef device{&gpu, partitions.empty() ? nullptr : partitions.data() + i};
      devices.push_back({device, LabelsOf(node, device, next_id + i)});
    }
    if (!gpu.ordinal) continue;
    next_id += count;
    next_ordinal = std::int64_t{*gpu.ordinal} + 1;
  }
  return devices;
}

}  // namespace

void WriteAmd(MetricSink& out, const Node& node, std::string_view prefix) {
  const std::vector<AmdDevice> devices = DevicesOf(node);
  if (devices.empty()) return;

  StartDerivedFamily(out, "gpu_nodes_total", prefix);
  LabelSet host = LabelSet().Add("hostname", node.name);
  MarkIfSimulated(host, node);
  const auto is_present = [](const AmdDevice& device) { return device.gpu->ordinal.has_value(); };
  out.AddSample(host, static_cast<double>(std::ranges::count_if(devices, is_present)));

  const auto add = [&](const AmdDevice& device, const DialectName& name, const Reading& value) {
    if (value) out.AddSample(WithFixedLabels(device.labels, name), *value);
  };
  for (const CatalogueFamily& family :
       FamiliesNamedBy([](const MetricInfo& metric) { return metric.amd.name; })) {
    // AMD's exporter declares even its counters as gauges.
    out.StartFamily({std::string(prefix).append(family.name), MetricType::kGauge, HelpOf(family)});
    for (const MetricInfo* metric : family.members) {
      for (const AmdDevice& device : devices) add(device, metric->amd, ValueOf(device, metric->id));
    }
  }
  for (const DerivedFamily& family : kDerivedFamilies) {
    StartDerivedFamily(out, family.name.name, prefix);
    for (const AmdDevice& device : devices) add(device, family.name, family.value_of(device));
  }
}

}  // namespace gpuward::exporter
