#include "compat/dcgmi/violation_detector.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "model/leading_xid.h"

namespace gpuward::compat::dcgmi {
namespace {

struct LinkCounter {
  Metric metric;
  int field_id;
};

/// DCGM looks only at the first four, which GPUs with NVLink 5 lack.
constexpr auto kLinkCounters = std::to_array<LinkCounter>({
    {Metric::kLinkCrcFlitErrors, 409},
    {Metric::kLinkCrcDataErrors, 419},
    {Metric::kLinkReplayErrors, 429},
    {Metric::kLinkRecoveryErrors, 439},
    {Metric::kLinkIntegrityErrors, 1209},
    {Metric::kLinkRecoveries, 1213},
});

std::string Violation(std::string_view subject, std::string_view values) {
  return fmt::format("{} has violated policy manager values.\n{}\n", subject, values);
}

/// DCGM truncates the value before it compares it.
std::string OverLimit(const Reading& reading, int limit, std::string_view kind,
                      std::string_view label) {
  if (!reading || std::floor(*reading) <= limit) return "";
  return Violation(fmt::format("The maximum {} limit", kind),
                   fmt::format("{}: {:.0f}", label, std::floor(*reading)));
}

std::string TooManyPages(const Readings& readings, int limit) {
  const Reading& corrected = readings[Metric::kRetiredCorrectedPages];
  const Reading& uncorrected = readings[Metric::kRetiredUncorrectedPages];
  if (!corrected || !uncorrected || *corrected + *uncorrected <= limit) return "";
  return Violation(
      "The maximum number of retired pages",
      fmt::format("SBE page retirement count: {:.0f}\nDBE page retirement count: {:.0f}",
                  *corrected, *uncorrected));
}

}  // namespace

std::vector<std::string> ViolationDetector::Check(const Gpu& gpu,
                                                  const PolicyConditions& conditions,
                                                  std::chrono::nanoseconds now) {
  // The counters are followed even without a condition, so that a policy that is set later does not
  // report old errors.
  std::vector<std::string> violations = TakeXids(gpu);
  if (!conditions.contains(PolicyCondition::kXid)) violations.clear();
  for (const PolicyCondition condition : kAllValues<PolicyCondition>) {
    if (now < quiet_until_[condition]) continue;
    const auto wanted = conditions.find(condition);
    std::string text = CheckReadings(gpu.sample.readings, condition,
                                     wanted == conditions.end() ? 0 : wanted->second);
    if (text.empty() || wanted == conditions.end()) continue;
    quiet_until_[condition] = now + kMinPeriod;
    violations.push_back(std::move(text));
  }
  return violations;
}

std::optional<long long> ViolationDetector::TakeRise(const Readings& readings, Metric counter) {
  if (!readings[counter]) return std::nullopt;
  const double count = *readings[counter];
  const double before = std::exchange(counters_.try_emplace(counter, count).first->second, count);
  return count > before ? std::optional(std::llround(count)) : std::nullopt;
}

std::string ViolationDetector::CheckReadings(const Readings& readings, PolicyCondition condition,
                                             int limit) {
  std::string text;
  switch (condition) {
    case PolicyCondition::kEcc:
      if (const auto count = TakeRise(readings, Metric::kEccUncorrectedVolatile))
        text = Violation("A double-bit ECC error", fmt::format("DBE error count: {}", *count));
      break;
    case PolicyCondition::kPcie:
      if (const auto count = TakeRise(readings, Metric::kPcieReplays))
        text = Violation("A PCIe replay event", fmt::format("PCIe replay count: {}", *count));
      break;
    case PolicyCondition::kRetiredPages:
      return TooManyPages(readings, limit);
    case PolicyCondition::kTemperature:
      return OverLimit(readings[Metric::kTemperature], limit, "thermal", "Temperature");
    case PolicyCondition::kPower:
      return OverLimit(readings[Metric::kPower], limit, "power", "Power");
    case PolicyCondition::kNvlink:
      for (const auto& [metric, field_id] : kLinkCounters) {
        const auto count = TakeRise(readings, metric);
        if (!count || !text.empty()) continue;
        text = Violation(fmt::format("NVLink Counter {}", field_id),
                         fmt::format("NVLink Counter value: {}", *count));
      }
      break;
    case PolicyCondition::kXid:
      break;
  }
  return text;
}

// The Xid that matters most comes first, for a script that stops at the first line.
std::vector<std::string> ViolationDetector::TakeXids(const Gpu& gpu) {
  const std::vector<XidCount> before = xids_.value_or(gpu.xids);
  xids_ = gpu.xids;
  const int leading = LeadingXid(gpu, 0);
  std::vector<std::string> lines;
  for (const XidCount& xid : gpu.xids) {
    const auto known = std::ranges::find(before, xid.code, &XidCount::code);
    if (known != before.end() && known->count >= xid.count) continue;
    lines.insert(xid.code == leading ? lines.begin() : lines.end(),
                 fmt::format("XID error {} detected.\n", xid.code));
  }
  return lines;
}

}  // namespace gpuward::compat::dcgmi
