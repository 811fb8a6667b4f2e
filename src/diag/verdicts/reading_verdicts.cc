#include "diag/verdicts/reading_verdicts.h"

#include <algorithm>
#include <numeric>

#include "base/text/strings.h"
#include "control/diag_plan.h"
#include "model/health_checks.h"
#include "model/repair.h"

namespace gpuward::diag {
namespace {

using enum Metric;

bool IsAbout(const HealthReason& finding, HealthSystem system) {
  const HealthCheck* check = FindCheckCovering(finding.code);
  return check != nullptr && check->system == system;
}

/// An operator's threshold may be about power or utilization, which a test drives up on purpose.
bool IsThreshold(const HealthReason& finding) { return finding.code.starts_with("threshold_"); }

std::string MessagesOf(std::span<const HealthReason> findings) {
  std::vector<std::string> messages;
  for (const HealthReason& finding : findings)
    messages.push_back(fmt::format("{} [{}]", finding.message, finding.code));
  return Join(messages, "; ");
}

Verdict VerdictFor(const HealthReason& finding) {
  return finding.severity > Health::kWarning ? Verdict::kFail : Verdict::kWarning;
}

std::optional<double> RiseOf(Metric counter, const Gpu& before, const Gpu& after) {
  const Reading& first = before.sample.readings[counter];
  const Reading& last = after.sample.readings[counter];
  return first && last ? std::optional(std::max(0.0, *last - *first)) : std::nullopt;
}

double CountXids(const Gpu& gpu) {
  return std::accumulate(
      gpu.xids.begin(), gpu.xids.end(), 0.0,
      [](double sum, const XidCount& xid) { return sum + static_cast<double>(xid.count); });
}

/// Collects readings both as figures of a result and as words for its message.
struct ReadingList {
  /// `words` has a place for the value, which is first divided by `unit`. A count of 0 gets no
  /// words.
  void Add(std::string name, std::optional<double> value, std::string_view words, double unit = 1) {
    if (!value) return;
    figures.push_back({std::move(name), *value});
    if (*value > 0) phrases.push_back(fmt::format(fmt::runtime(words), *value / unit));
  }

  std::vector<DiagFigure> figures;
  std::vector<std::string> phrases;
};

void AddCounters(ReadingList& list, const Gpu& before, const Gpu& after) {
  list.Add("throttled_power_seconds", RiseOf(kThrottledPower, before, after),
           "{:.1f} s at the power limit");
  list.Add("throttled_thermal_seconds", RiseOf(kThrottledThermal, before, after),
           "{:.1f} s throttled by heat");
  list.Add("ecc_corrected_errors", RiseOf(kEccCorrectedVolatile, before, after),
           "corrected ECC errors: {:.0f}");
  list.Add("ecc_uncorrected_errors", RiseOf(kEccUncorrectedVolatile, before, after),
           "uncorrected ECC errors: {:.0f}");
  list.Add("pcie_replays", RiseOf(kPcieReplays, before, after), "PCIe replays: {:.0f}");
  if (TraitsOf(after.vendor).reports_xids)
    list.Add("xids", std::max(0.0, CountXids(after) - CountXids(before)), "Xids: {:.0f}");
}

/// A finding that was there before counts only if it is about heat or power, which the load tests,
/// or if its errors go on.
std::vector<HealthReason> FindingsUnderLoad(const Gpu& before, const Gpu& after,
                                            std::map<std::string, HealthReason> brief_findings) {
  const bool has_new_errors = RiseOf(kEccUncorrectedVolatile, before, after) > 0;
  for (const HealthReason& finding : after.reasons) {
    if (finding.code.starts_with(kDiagFindingPrefix)) continue;
    if (!HasReason(before, finding.code) ||
        (has_new_errors && IsAbout(finding, HealthSystem::kMemory)))
      brief_findings.try_emplace(finding.code, finding);
  }
  std::vector<HealthReason> findings;
  for (auto& [code, finding] : brief_findings) {
    if (IsThreshold(finding)) finding.severity = Health::kWarning;
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

TestResult HealthResult(const Node& before, const Node& after, const DeviceDiagnosis& device) {
  const Gpu* gpu = FindGpu(after.gpus, device.gpu_uuid);
  if (!gpu || IsDetached(*gpu)) {
    return {DiagTest::kHealth, Verdict::kNotTested, "the agent does not read the GPU",
            "run `gpuward health`"};
  }
  std::vector<DiagTest> tests(device.tests.size());
  std::ranges::transform(device.tests, tests.begin(), &TestResult::test);
  std::vector<HealthReason> findings = gpu->reasons;
  std::erase_if(findings, [&](const HealthReason& finding) {
    return IsFindingOfTests(finding.code, tests) || IsRepairFinding(finding.code) ||
           (IsThreshold(finding) &&
            !HasReason(*FindGpu(before.gpus, device.gpu_uuid), finding.code));
  });
  for (const HealthReason& finding : after.findings) {
    if (finding.severity > Health::kOk && IsAbout(finding, HealthSystem::kSwitch))
      findings.push_back(finding);
  }
  TestResult result{.test = DiagTest::kHealth,
                    .verdict = Verdict::kPass,
                    .message = "the GPU's readings show no problem",
                    .measured = static_cast<double>(findings.size()),
                    .expected = 0,
                    .expected_from = "the checks of `gpuward health`"};
  if (const HealthReason* worst = WorstFinding(findings)) {
    result.verdict = VerdictFor(*worst);
    result.message = MessagesOf(findings);
    result.action = worst->action;
  }
  return result;
}

StressWatch::StressWatch(Node before, std::chrono::nanoseconds warm_at,
                         std::chrono::nanoseconds ends_at)
    : before_(std::move(before)), latest_(before_), warm_at_(warm_at), ends_at_(ends_at) {}

void StressWatch::Observe(const Node& node) {
  latest_ = node;
  for (const Gpu& gpu : node.gpus) {
    Seen& seen = seen_[gpu.identity.uuid];
    for (const HealthReason& finding : gpu.reasons) {
      if (IsAbout(finding, HealthSystem::kThermal) || IsAbout(finding, HealthSystem::kPower) ||
          IsThreshold(finding))
        seen.brief_findings.try_emplace(finding.code, finding);
    }
    const auto read_at = gpu.sample.read_at;
    if (std::exchange(seen.read_at, read_at) == read_at) continue;
    const Readings& readings = gpu.sample.readings;
    if (const Reading& celsius = readings[kTemperature])
      seen.max_celsius = std::max(*celsius, seen.max_celsius.value_or(*celsius));
    if (read_at < warm_at_ || read_at > ends_at_) continue;
    if (const Reading& watts = readings[kPower]) seen.watts.push_back(*watts);
    if (const Reading& hertz = readings[kCoreClock])
      seen.min_hertz = std::min(*hertz, seen.min_hertz.value_or(*hertz));
  }
}

void StressWatch::Amend(const DeviceDiagnosis& device, TestResult& result) const {
  const Gpu* before = FindGpu(before_.gpus, device.gpu_uuid);
  const Gpu* after = FindGpu(latest_.gpus, device.gpu_uuid);
  if (!before || !after || !seen_.contains(device.gpu_uuid)) return;
  const Seen& seen = seen_.at(device.gpu_uuid);

  ReadingList list;
  if (!seen.watts.empty()) {
    const double watts =
        std::reduce(seen.watts.begin(), seen.watts.end()) / static_cast<double>(seen.watts.size());
    list.Add("power_watts", watts, "{:.0f} W");
    if (device.power_limit_watts > 0) {
      list.Add("power_limit_ratio", watts / *device.power_limit_watts, "{:.0f}% of the power limit",
               0.01);
    }
  }
  list.Add("max_temperature_celsius", seen.max_celsius, "at most {:.0f} °C");
  list.Add("min_core_clock_hertz", seen.min_hertz, "at least {:.0f} MHz", 1e6);
  AddCounters(list, *before, *after);
  result.figures.insert(result.figures.end(), list.figures.begin(), list.figures.end());
  if (!list.phrases.empty()) result.message += fmt::format(" ({})", Join(list.phrases, ", "));

  const std::vector<HealthReason> raised = FindingsUnderLoad(*before, *after, seen.brief_findings);
  const HealthReason* worst = WorstFinding(raised);
  if (!worst) return;
  result.message = fmt::format("under load, {}; {}", MessagesOf(raised), result.message);
  if (VerdictFor(*worst) <= result.verdict) return;
  result.verdict = VerdictFor(*worst);
  result.action = worst->action;
}

}  // namespace gpuward::diag
