// The one table of metrics. JSON, Prometheus, the dialects, `explain` and docs/metrics.md all come
// from it, and so do the probe's pace and switches.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "base/enum_words.h"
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
};
constexpr auto WordsOf(Collector) {
  return Words("utilization", "memory", "temperature", "power", "clocks", "throttle", "fans", "ecc",
               "pcie", "links", "activity", "processes", "partitions", "faults", "settings",
               "topology");
}

class Collectors {
 public:
  Collectors() = default;
  explicit Collectors(std::uint64_t bits) : bits_(bits) {}

  void Add(Collector collector) { bits_ |= Bit(collector); }
  bool Has(Collector collector) const { return (bits_ & Bit(collector)) != 0; }
  std::uint64_t Bits() const { return bits_; }
  bool operator==(const Collectors&) const = default;

 private:
  static std::uint64_t Bit(Collector collector) { return 1ULL << static_cast<int>(collector); }
  std::uint64_t bits_ = 0;
};

enum class Kind { kGauge, kCounter };
constexpr auto WordsOf(Kind) { return Words("gauge", "counter"); }

/// How often a value is read. Slow calls, and those whose answer seldom changes, are spared.
enum class Pace { kEveryRound, kSlow, kRare };
constexpr auto WordsOf(Pace) { return Words("every round", "every 5 s", "every 60 s"); }
constexpr std::chrono::seconds PeriodOf(Pace pace) {
  constexpr std::array kSeconds{0, 5, 60};
  return std::chrono::seconds(kSeconds[static_cast<std::size_t>(pace)]);
}

/// The smallest part of a GPU that has a value of its own.
enum class Scope {
  kGpu,
  kInstance,  ///< Partitions that share a GPU instance share the value.
  kPartition,
};

/// What a set of readings is of.
enum class Level { kGpu, kPartition, kTile };

/// A metric in dcgm-exporter's dialect. DCGM 4.6 renamed many fields and accepts both names.
struct DcgmName {
  std::string_view name = {};
  std::string_view alias = {};
  double scale = 1;
  bool fractional = false;
};

/// A series in XPU Manager 1.x's dialect. Its families tell their members apart by label.
struct XpumName {
  std::string_view name = {};
  std::string_view location = {};
  std::string_view type = {};
  double scale = 1;
};

/// A way into a GPU.
enum class Interface { kNvml, kAmdgpu, kI915, kXe, kSysman };
constexpr auto WordsOf(Interface) { return Words("NVML", "amdgpu", "i915", "xe", "Level Zero"); }

constexpr Vendor VendorOf(Interface interface) {
  if (interface == Interface::kNvml) return Vendor::kNvidia;
  return interface == Interface::kAmdgpu ? Vendor::kAmd : Vendor::kIntel;
}

/// By the kernel's name for it. None for a driver that gpuward does not read through DRM.
constexpr std::optional<Interface> DrmDriver(std::string_view name) {
  const auto interface = FromWord<Interface>(name);
  return interface == Interface::kNvml || interface == Interface::kSysman ? std::nullopt
                                                                          : interface;
}

struct MetricInfo {
  /// How it is measured there. Empty if it is not.
  constexpr std::string_view SourceIn(Interface interface) const {
    return std::array{nvidia, amdgpu, i915, xe, sysman}[static_cast<std::size_t>(interface)];
  }

  constexpr bool AppliesTo(Level level) const {
    if (level == Level::kTile) return per_tile;
    return level == Level::kGpu || scope != Scope::kGpu;
  }

  Metric id;
  std::string_view key;
  Collector collector;
  Kind kind = Kind::kGauge;
  Pace pace = Pace::kEveryRound;
  Scope scope = Scope::kGpu;
  bool per_tile = false;
  std::string_view meaning;
  std::string_view caveat;  ///< What it does not mean.
  std::string_view nvidia = {};
  std::string_view needs = {};  ///< Why an NVIDIA GPU may not have it.
  std::string_view amdgpu = {};
  std::string_view i915 = {};
  std::string_view xe = {};
  std::string_view sysman = {};
  DcgmName dcgm = {};
  XpumName xpum = {};
};

std::span<const MetricInfo, kMetricCount> Catalogue();

inline const MetricInfo& InfoOf(Metric metric) {
  return Catalogue()[static_cast<std::size_t>(metric)];
}

/// By its key, its Prometheus name or a dialect's name. Null if there is none.
const MetricInfo* FindMetric(std::string_view name);

/// The unit that the key ends in; empty for counts, codes and 0/1 flags.
std::string_view UnitOf(const MetricInfo& metric);

/// The name of its samples: by default those for whole GPUs.
std::string PrometheusName(const MetricInfo& metric, std::string_view prefix = "gpuward_");

}  // namespace gpuward
