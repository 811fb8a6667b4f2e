#include "model/diag_text.h"

#include <algorithm>
#include <map>

#include "base/text/strings.h"

namespace gpuward {

Verdict VerdictSoFar(const DiagReport& report, const DeviceDiagnosis& device) {
  return report.ended_at ? VerdictOf(device) : std::max(VerdictOf(device), Verdict::kNotTested);
}

std::string VerdictWords(Verdict verdict) {
  std::string words(EnumName(verdict));
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string CountVerdicts(std::span<const DiagReport> reports) {
  std::map<Verdict, int, std::greater<>> counts;
  for (const DiagReport& report : reports) {
    for (const DeviceDiagnosis& device : report.devices) ++counts[VerdictSoFar(report, device)];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [verdict, count] : counts)
    parts.push_back(fmt::format("{} {}", count, VerdictWords(verdict)));
  return Join(parts, ", ");
}

std::string ScopeOf(const DiagReport& report) {
  if (SelectTests(report.level, "") == report.tests) return std::string(EnumName(report.level));
  return fmt::format("{} of {} tests", report.tests.size(), kAllValues<DiagTest>.size());
}

std::vector<std::string_view> FailedTests(const DiagReport& report) {
  std::vector<std::string_view> failed;
  for (const DeviceDiagnosis& device : report.devices) {
    for (const TestResult& result : device.tests) {
      const std::string_view name = EnumName(result.test);
      if (result.verdict == Verdict::kFail && std::ranges::count(failed, name) == 0)
        failed.push_back(name);
    }
  }
  return failed;
}

}  // namespace gpuward
