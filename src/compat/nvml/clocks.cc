// Implements the NVML functions about clocks, and about what lowers them.

#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;
using enum Metric;

namespace {

/// Calls `add(run, list)` for each run of the GPU's supported clocks.
template <typename Add>
Return ListSupportedClocks(Device device, unsigned* count, unsigned* megahertz, Add add) {
  if (!IsValidList(count, megahertz)) return Return::kInvalidArgument;
  return WithDevice(device, [&](const gpuward_device& d) {
    const fb::NvidiaDetails* details = library::StoredNvidiaDetails(d);
    const auto* runs = details ? details->supported_clocks() : nullptr;
    if (runs == nullptr || runs->size() == 0) return Return::kNotSupported;
    OutputList list(*count, megahertz);
    for (const fb::ClockRun* run : *runs) add(*run, list);
    return *count == 0 ? Return::kNotFound : list.Status();
  });
}

}  // namespace

Return nvmlDeviceGetClockInfo(Device device, Clock clock, unsigned* rate) {
  return GetSelectedNumber(device, clock, {kCoreClock, kCoreClock, kMemoryClock, kVideoClock}, rate,
                           kMega);
}

Return nvmlDeviceGetMaxClockInfo(Device device, Clock clock, unsigned* rate) {
  return GetSelectedNumber(
      device, clock, {kMaxCoreClock, kMaxCoreClock, kMaxMemoryClock, Property::kMaxVideoClock},
      rate, kMega);
}

Return nvmlDeviceGetApplicationsClock(Device device, Clock clock, unsigned* rate) {
  constexpr Property kCore = Property::kApplicationCoreClock;
  return GetSelectedNumber(device, clock, {kCore, kCore, Property::kApplicationMemoryClock}, rate,
                           kMega);
}

Return nvmlDeviceGetDefaultApplicationsClock(Device device, Clock clock, unsigned* rate) {
  constexpr Property kCore = Property::kDefaultApplicationCoreClock;
  return GetSelectedNumber(device, clock, {kCore, kCore, Property::kDefaultApplicationMemoryClock},
                           rate, kMega);
}

Return nvmlDeviceGetMaxCustomerBoostClock(Device device, Clock clock, unsigned* rate) {
  return GetSelectedNumber(device, clock, {Property::kMaxBoostClock, Property::kMaxBoostClock},
                           rate, kMega);
}

Return nvmlDeviceGetClock(Device device, Clock clock, unsigned id, unsigned* rate) {
  constexpr std::array kById{nvmlDeviceGetClockInfo, nvmlDeviceGetApplicationsClock,
                             nvmlDeviceGetDefaultApplicationsClock,
                             nvmlDeviceGetMaxCustomerBoostClock};
  return id < kById.size() ? kById[id](device, clock, rate) : Return::kInvalidArgument;
}

Return nvmlDeviceGetAutoBoostedClocksEnabled(Device device, Enabled* now, Enabled* by_default) {
  Enabled unwanted{};  // The caller may leave out the default.
  return GetNumbers(device, Property::kAutoBoost, now, Property::kAutoBoostByDefault,
                    by_default ? by_default : &unwanted);
}

Return nvmlDeviceGetSupportedMemoryClocks(Device device, unsigned* count, unsigned* megahertz) {
  unsigned last = 0;
  return ListSupportedClocks(device, count, megahertz,
                             [&](const fb::ClockRun& run, OutputList<unsigned>& list) {
                               if (std::exchange(last, run.memory()) != run.memory())
                                 list.Add(last);
                             });
}

Return nvmlDeviceGetSupportedGraphicsClocks(Device device, unsigned memory, unsigned* count,
                                            unsigned* megahertz) {
  constexpr unsigned kLongestRun = 4096;  // This bounds the cost of a damaged snapshot.
  return ListSupportedClocks(device, count, megahertz,
                             [&](const fb::ClockRun& run, OutputList<unsigned>& list) {
                               if (run.memory() != memory) return;
                               for (unsigned i = 0; i < std::min(run.count(), kLongestRun); ++i)
                                 list.Add(run.highest() - i * run.step());
                             });
}

Return nvmlDeviceGetPerformanceState(Device device, PerformanceState* state) {
  return GetNumber(device, kPerformanceState, state);
}

Return nvmlDeviceGetPowerState(Device device, PerformanceState* state) {
  return nvmlDeviceGetPerformanceState(device, state);
}

Return nvmlDeviceGetCurrentClocksEventReasons(Device device, Uint64* mask) {
  return WithDevice(device,
                    [&](const gpuward_device& d) { return WriteReading(ClockEventsOf(d), mask); });
}

Return nvmlDeviceGetCurrentClocksThrottleReasons(Device device, Uint64* mask) {
  return nvmlDeviceGetCurrentClocksEventReasons(device, mask);
}

Return nvmlDeviceGetSupportedClocksEventReasons(Device device, Uint64* mask) {
  return GetNumber(device, Property::kSupportedThrottleReasons, mask);
}

Return nvmlDeviceGetSupportedClocksThrottleReasons(Device device, Uint64* mask) {
  return nvmlDeviceGetSupportedClocksEventReasons(device, mask);
}

Return nvmlDeviceGetViolationStatus(Device device, Policy policy, ViolationTime* out) {
  static constexpr std::array kByPolicy{kThrottledPower,          kThrottledThermal,
                                        kThrottledSyncBoost,      kThrottledBoardLimit,
                                        kThrottledLowUtilization, kThrottledReliability};
  if (std::to_underlying(policy) >= kByPolicy.size()) return Return::kNotSupported;
  return WithDevice(device, [&](const gpuward_device& d) {
    ViolationTime time{ReadTimeOf(d), 0};
    const Return status = WriteReading(ValueOf(d, kByPolicy[std::to_underlying(policy)]),
                                       &time.violation_time, kNano);
    return status == Return::kSuccess ? WriteOutput(out, time) : status;
  });
}

}  // namespace gpuward::nvml
