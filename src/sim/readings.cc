#include "sim/readings.h"

#include "sim/control.h"
#include "sim/values.h"

namespace gpuward::sim {
namespace {

/// The flags are in the order of NVML's bits.
constexpr auto kThrottleFlags = std::to_array<std::string_view>(
    {"throttle_idle_active", "throttle_clock_setting_active", "throttle_power_cap_active",
     "throttle_hardware_slowdown_active", "throttle_sync_boost_active", "throttle_thermal_active",
     "throttle_hardware_thermal_active", "throttle_power_brake_active",
     "throttle_display_clock_active"});

}  // namespace

Result<> ReplayReadings(const DocumentValue& readings, const SimState& state, SimGpu& gpu) {
  if (readings.kind != DocumentValue::Kind::kMap)
    return readings.Reject("must map metrics to their values");
  const SimValue perf_pmu = gpu["perf_pmu"];
  gpu.values = {};
  gpu["perf_pmu"] = perf_pmu;
  gpu["load"] = {nvml::Return::kSuccess, 1, 1};

  for (const DocumentValue& reading : readings.children) {
    const std::string text = TRY(reading.Text());
    const Result<SimValue> value = ParseValue(reading.key, text);
    if (!value) return reading.Reject(value.error().message, value.error().hint);
    const auto* flag = std::ranges::find(kThrottleFlags, reading.key);
    if (flag != kThrottleFlags.end()) {
      const double bit = value->idle == 0 ? 0 : 1 << (flag - kThrottleFlags.begin());
      const double mask = gpu["throttle_mask"].idle + bit;
      gpu["throttle_mask"] = {value->status, mask, mask};
    } else if (std::ranges::count(kValueNames, reading.key) > 0) {
      const Result<> set = SetValue(state, gpu, reading.key, text);
      if (!set) return reading.Reject(set.error().message, set.error().hint);
    }
  }
  return {};
}

}  // namespace gpuward::sim
