#include "agent/health/symptoms.h"

#include <algorithm>

#include <fmt/core.h>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using enum Metric;

// What goes on and off is one finding, not one for each time.
constexpr std::chrono::nanoseconds kHold = 5s;

constexpr std::string_view kCheckLink = "check the bridge or the baseboard";
constexpr std::string_view kPlanReplacement = "watch it; if this goes on, have the GPU replaced";
constexpr std::string_view kCheckCooling = "check the fans, the airflow and the room's temperature";

struct SelectorRule {
  HealthReason AsReason() const {
    return {std::string(code), std::string(message), std::string(action), {}, severity};
  }

  Metric metric;
  std::string_view code;
  std::string_view message;
  std::string_view action;
  double most_in_a_minute = 0;
  Health severity = Health::kWarning;
};

constexpr auto kRates = std::to_array<SelectorRule>({
    // PCIe allows one bad bit in 10^12, which on 16 lanes of generation 5 is 31 a minute.
    {kPcieReplays, "pcie_errors", "the PCIe link is resending many packets",
     "reseat the card or its riser", 32},
    {kLinkCrcFlitErrors, "link_crc_errors", "a GPU link has many checksum errors", kCheckLink, 100},
    {kLinkCrcDataErrors, "link_crc_errors", "a GPU link has many checksum errors", kCheckLink, 100},
    {kLinkReplayErrors, "link_errors", "a GPU link has had to resend or recover", kCheckLink},
    {kLinkRecoveryErrors, "link_errors", "a GPU link has had to resend or recover", kCheckLink},
    {kEccCorrectedVolatile, "ecc_corrected_rate", "its memory has many corrected errors",
     kPlanReplacement, 100},
    {kEccDeferred, "ecc_deferred", "its memory holds bad data that nothing has read yet",
     "reset the GPU when it is next idle"},
    {kCacheCorrected, "corrected_error_rate", "it has many corrected errors", kPlanReplacement,
     100},
    {kComputeCorrected, "corrected_error_rate", "it has many corrected errors", kPlanReplacement,
     100},
    {kNonComputeCorrected, "corrected_error_rate", "it has many corrected errors", kPlanReplacement,
     100},
    {kDriverErrors, "driver_errors", "the driver has had errors in talking to it",
     "look in the kernel log"},
    {kResets, "engine_reset", "an engine was reset, as after a kernel that never ends",
     "debug the application", 0, Health::kOk},
    {kProgrammingErrors, "programming_error", "an application caused an exception",
     "debug the application", 0, Health::kOk},
});

constexpr std::string_view kResetOrReplace =
    "let its jobs end, then reset the GPU; if it happens again, have it replaced";
constexpr auto kUncorrected = std::to_array<SelectorRule>({
    {kEccUncorrectedVolatile, "ecc_uncorrected",
     "its memory had an error that could not be corrected", kResetOrReplace, 0, Health::kFailed},
    {kCacheUncorrected, "cache_uncorrected", "a cache had an error that could not be corrected",
     kResetOrReplace, 0, Health::kFailed},
    {kComputeUncorrected, "compute_uncorrected",
     "an engine had an error that could not be corrected", kResetOrReplace, 0, Health::kFailed},
    {kNonComputeUncorrected, "non_compute_uncorrected",
     "it had an error that could not be corrected", kResetOrReplace, 0, Health::kFailed},
});

// The first that is set explains the last, which comes with either.
constexpr auto kBrakes = std::to_array<SelectorRule>({
    {kThrottlePowerBrake, "power_brake", "the power supply has pulled its brake",
     "check the power supplies and their cables"},
    {kThrottleHardwareThermal, "thermal_brake", "it is so hot that its hardware has cut its clocks",
     kCheckCooling},
    {kThrottleHardwareSlowdown, "hardware_slowdown", "its hardware has cut its clocks",
     "check its cooling and its power supply"},
});

void WatchUncorrected(const Readings& readings, GpuRecord::ThisBoot& boot) {
  for (const SelectorRule& rule : kUncorrected) {
    const Reading& count = readings[rule.metric];
    if (!count || (*count == 0 && !boot.counts.contains(rule.metric))) continue;
    const double before = std::exchange(boot.counts[rule.metric], *count);
    // A count falls only in a reset, and what it then shows has happened since.
    if (*count < before)
      std::erase_if(boot.held_findings,
                    [&](const HeldFinding& m) { return m.reason.code == rule.code; });
    if (*count != before && *count > 0) PutMark(boot.held_findings, {rule.AsReason()});
  }
}

void WatchBrakes(const Readings& readings, std::chrono::nanoseconds passes_at,
                 std::vector<HeldFinding>& held_findings) {
  const auto* brake = std::ranges::find_if(
      kBrakes, [&](const SelectorRule& r) { return readings.IsSet(r.metric); });
  if (brake != kBrakes.end()) PutMark(held_findings, {brake->AsReason(), passes_at});

  // An idle GPU narrows its link and lowers its clocks by choice.
  if (readings[kUtilization].value_or(0) < 0.5) return;
  if (readings.IsSet(kThrottleThermal) && brake == kBrakes.end()) {
    PutMark(held_findings, {{"thermal_throttling", "it is too hot to run at full speed",
                             std::string(kCheckCooling)},
                            passes_at});
  }
  const Reading& lanes = readings[kPcieLanes];
  if (lanes.value_or(0) > 0 && *lanes < readings[kPcieMaxLanes].value_or(0)) {
    PutMark(held_findings,
            {{"pcie_degraded",
              fmt::format("its PCIe link has {} of {} lanes", *lanes, *readings[kPcieMaxLanes]),
              "reseat the card or its riser"},
             passes_at});
  }
}

}  // namespace

void PutMark(std::vector<HeldFinding>& held_findings, HeldFinding mark) {
  const auto known = std::ranges::find_if(
      held_findings, [&](const HeldFinding& m) { return m.reason.code == mark.reason.code; });
  if (known == held_findings.end()) {
    held_findings.push_back(std::move(mark));
  } else if (mark.reason.severity >= known->reason.severity) {
    mark.reason.since = known->reason.since;
    *known = std::move(mark);
  }
}

void Symptoms::Examine(const Gpu& gpu, const config::HealthPolicy& policy,
                       std::chrono::nanoseconds now, GpuRecord& record) {
  const Readings& readings = gpu.sample.readings;
  const auto held_until = now + std::min(kHold, policy.clear_after);
  WatchUncorrected(readings, record.boot);
  WatchRates(readings, now, now + policy.clear_after, record.boot.held_findings);
  WatchBrakes(readings, held_until, record.boot.held_findings);
  WatchThresholds(gpu, policy.thresholds, now, held_until, record);
  first_look_ = false;
}

void Symptoms::WatchRates(const Readings& readings, std::chrono::nanoseconds now,
                          std::chrono::nanoseconds passes_at,
                          std::vector<HeldFinding>& held_findings) {
  for (const SelectorRule& rule : kRates) {
    const Reading& count = readings[rule.metric];
    if (!count) continue;
    Window& window = windows_.try_emplace(rule.metric, now, *count).first->second;
    const double minutes = std::max(std::chrono::duration<double>(now - window.start) / 1min, 1.0);
    const bool too_many = *count - window.count > rule.most_in_a_minute * minutes;
    if (too_many) PutMark(held_findings, {rule.AsReason(), passes_at});
    if (too_many || *count < window.count || minutes > 1) window = {now, *count};
  }
}

void Symptoms::WatchThresholds(const Gpu& gpu, std::span<const config::Threshold> thresholds,
                               std::chrono::nanoseconds now, std::chrono::nanoseconds passes_at,
                               GpuRecord& record) {
  const auto before = std::exchange(beyond_since_, {});
  for (const config::Threshold& threshold : thresholds) {
    const bool applies = threshold.gpus.empty() ||
                         std::ranges::any_of(threshold.gpus, [&](const config::SelectorRule& rule) {
                           return Matches(rule.selector, gpu);
                         });
    const Reading& value = gpu.sample.readings[threshold.metric];
    const std::tuple key(threshold.metric, threshold.above, threshold.limit);
    const std::string_view metric = InfoOf(threshold.metric).key;
    if (applies && !value && before.contains(key)) beyond_since_[key] = before.at(key);
    if (!applies || !value ||
        !(threshold.above ? *value > threshold.limit : *value < threshold.limit))
      continue;

    HealthReason reason{
        fmt::format("threshold_{}", metric),
        fmt::format("{} is {} {}", metric, threshold.above ? "above" : "below", threshold.written),
        threshold.action.empty() ? "see why the config sets this threshold" : threshold.action,
        {},
        threshold.severity};
    // One that stood when the last agent ended has lasted long enough already.
    const bool stood =
        first_look_ && std::ranges::any_of(record.announced, [&](const HealthReason& r) {
          return r.code == reason.code && r.severity >= reason.severity;
        });
    const auto start = stood ? now - threshold.lasting : now;
    const auto since = beyond_since_[key] = before.contains(key) ? before.at(key) : start;
    if (now - since >= threshold.lasting)
      PutMark(record.boot.held_findings, {std::move(reason), passes_at});
  }
}

}  // namespace gpuward::agent
