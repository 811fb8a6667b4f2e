// The catalogue is the one table of metrics. The JSON and Prometheus output, `gpuward explain` and
// docs/metrics.md are all made from it. It also tells the probe how often to read each metric, and
// which collector switches the metric off. The table is constant, so any thread may read it.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "base/enum_names.h"
#include "model/catalogue/metric.h"
#include "model/gpu.h"

namespace gpuward {

/// A group of driver calls that `collect.disable` switches off together.
enum class Collector {
  kUtilization,
  kMemory,
  kTemperature,
  kPower,
  kClocks,
  kThrottle,
  kFans,
  kEcc,
  kPcie,
  kLinks,
  kActivity,
  kProcesses,
  kPartitions,
  kFaults,
  kSettings,
  kTopology,
  kNetwork,
};
constexpr auto EnumNamesOf(Collector) {
  return NameList("utilization", "memory", "temperature", "power", "clocks", "throttle", "fans",
                  "ecc", "pcie", "links", "activity", "processes", "partitions", "faults",
                  "settings", "topology", "network");
}

class CollectorSet {
 public:
  CollectorSet() = default;
  explicit CollectorSet(std::uint64_t bits) : bits_(bits) {}

  void Add(Collector collector) { bits_ |= Bit(collector); }
  bool Has(Collector collector) const { return (bits_ & Bit(collector)) != 0; }
  std::uint64_t Bits() const { return bits_; }
  bool operator==(const CollectorSet&) const = default;

 private:
  static std::uint64_t Bit(Collector collector) { return 1ULL << static_cast<int>(collector); }
  std::uint64_t bits_ = 0;
};

enum class MetricKind { kGauge, kCounter };
constexpr auto EnumNamesOf(MetricKind) { return NameList("gauge", "counter"); }

/// How often the probe reads a metric. A metric is read less often if its driver call is slow, or
/// if its value seldom changes.
enum class ReadPace { kEveryRound, kEvery5Seconds, kEvery10Seconds, kEvery30Seconds, kEveryMinute };
constexpr auto EnumNamesOf(ReadPace) {
  return NameList("every round", "every 5 s", "every 10 s", "every 30 s", "every 60 s");
}
constexpr std::chrono::seconds PeriodOf(ReadPace pace) {
  constexpr std::array kSeconds{0, 5, 10, 30, 60};
  return std::chrono::seconds(kSeconds[static_cast<std::size_t>(pace)]);
}

/// When a probe whose driver calls are costly may skip a metric that is due in every round. It
/// still reads the metric in one round out of `kRoundsPerFullRound`.
enum class SkipRule {
  kNever,
  kAtRest,       ///< While the GPU has no process, no job and no work.
  kWhileSteady,  ///< Also on a busy GPU, while neither the value nor the GPU's use is changing.
};
inline constexpr int kRoundsPerFullRound = 5;

/// The smallest part of a GPU that has a value of its own.
enum class MetricScope {
  kGpu,
  kInstance,   ///< Partitions that share a GPU instance share the value.
  kPartition,  ///< Each partition has its own value.
};

/// Whether a set of readings describes a whole GPU, a partition or a tile.
enum class DeviceLevel { kGpu, kPartition, kTile };

/// How a metric appears in the output that imitates dcgm-exporter.
struct DcgmName {
  std::string_view name = {};
  std::string_view alias = {};  ///< DCGM 4.6 renamed many fields, and accepts both names.
  double scale = 1;             ///< The factor that converts gpuward's unit to DCGM's.
  bool fractional = false;      ///< If false, the value is truncated to a whole number, as in DCGM.
};

/// How a metric appears in the output that imitates XPU Manager 1.x. Several metrics can have the
/// same name there, and the labels `location` and `type` then distinguish them.
struct XpumName {
  std::string_view name = {};
  std::string_view location = {};
  std::string_view type = {};
  double scale = 1;
};

struct FixedLabel {
  std::string_view name = {};
  std::string_view value = {};
};

/// How a metric appears among another system's metrics. Several metrics can have the same name
/// there, and their labels then distinguish them.
struct DialectName {
  std::string_view name = {};
  std::array<FixedLabel, 2> labels = {};  ///< A label without a name is not used.
  double scale = 1;                       ///< The factor that converts gpuward's unit.
};

/// The library or kernel driver through which a GPU is read. An Intel GPU can have two: its kernel
/// driver, and Level Zero's Sysman API.
enum class DriverInterface { kNvml, kAmdgpu, kI915, kXe, kSysman };
constexpr auto EnumNamesOf(DriverInterface) {
  return NameList("NVML", "amdgpu", "i915", "xe", "Level Zero");
}

constexpr Vendor VendorOf(DriverInterface interface) {
  using enum DriverInterface;
  switch (interface) {
    case kNvml:
      return Vendor::kNvidia;
    case kAmdgpu:
      return Vendor::kAmd;
    case kI915:
    case kXe:
    case kSysman:
      return Vendor::kIntel;
  }
  return {};
}

/// Looks up a kernel driver by its name, such as "amdgpu". Returns nothing for a driver that
/// gpuward does not read through DRM.
constexpr std::optional<DriverInterface> DrmInterfaceNamed(std::string_view name) {
  const auto interface = ParseEnum<DriverInterface>(name);
  return interface == DriverInterface::kNvml || interface == DriverInterface::kSysman ? std::nullopt
                                                                                      : interface;
}

/// One row of the catalogue. Its texts are shown to users.
struct MetricInfo {
  /// Says how the metric is read through this interface. It is empty if the interface lacks the
  /// metric.
  constexpr std::string_view SourceIn(DriverInterface interface) const {
    return std::array{nvidia, amdgpu, i915, xe, sysman}[static_cast<std::size_t>(interface)];
  }

  constexpr bool AppliesTo(DeviceLevel level) const {
    if (level == DeviceLevel::kTile) return per_tile;
    return level == DeviceLevel::kGpu || scope != MetricScope::kGpu;
  }

  Metric id;
  std::string_view key;  ///< The metric's name in JSON, which ends in its unit.
  Collector collector;
  MetricKind kind = MetricKind::kGauge;
  ReadPace pace = ReadPace::kEveryRound;
  SkipRule skip = SkipRule::kAtRest;  ///< This applies only if the pace is `kEveryRound`.
  MetricScope scope = MetricScope::kGpu;
  bool per_tile = false;
  std::string_view meaning;
  std::string_view caveat;  ///< A warning against a likely misreading of the metric.
  // `nvidia`, `amdgpu`, `i915`, `xe` and `sysman` are the texts that `SourceIn` returns.
  std::string_view nvidia = {};
  std::string_view needs = {};  ///< Why an NVIDIA GPU may lack the metric.
  std::string_view amdgpu = {};
  std::string_view i915 = {};
  std::string_view xe = {};
  std::string_view sysman = {};
  DcgmName dcgm = {};
  XpumName xpum = {};
  DialectName otel = {};   ///< The name in OpenTelemetry's semantic conventions.
  DialectName xpum2 = {};  ///< The name that XPU Manager 2 has in Prometheus.
  DialectName amd = {};    ///< The name in AMD's device-metrics-exporter, without its prefix.
};

std::span<const MetricInfo, kMetricCount> Catalogue();

inline const MetricInfo& InfoOf(Metric metric) {
  return Catalogue()[static_cast<std::size_t>(metric)];
}

/// Finds a metric by its key, by its Prometheus name, or by its name in another system. Returns
/// null if no metric has the name.
const MetricInfo* FindMetric(std::string_view name);

/// Returns the unit that the key ends in, or an empty string for counts, codes and 0/1 flags.
std::string_view UnitOf(const MetricInfo& metric);

/// Says in words how often the metric is read.
std::string DescribePace(const MetricInfo& metric);

/// Returns the metric's name in Prometheus. The default prefix is the one for whole GPUs.
std::string PrometheusName(const MetricInfo& metric, std::string_view prefix = "gpuward_");

}  // namespace gpuward
