#include "agent/jobs/analysis_with_host_readings.h"

#include <fmt/core.h>

#include "base/time/clock.h"
#include "host/procfs.h"
#include "host/sysfs.h"

namespace gpuward::agent {

bool AnalysisContext::StartEvaluationIfDue(std::chrono::nanoseconds now) {
  if (now - evaluated_at_ < scales_.Evaluation()) return false;
  evaluated_at_ = now;
  parents_are_current_ = false;
  return true;
}

const ProcessParents& AnalysisContext::Parents() {
  if (!std::exchange(parents_are_current_, true)) parents_.Update();
  return parents_;
}

std::optional<std::uint32_t> AnalysisContext::UserOf(std::uint32_t pid) const {
  return RealUid(ReadAttribute(fmt::format("{}/{}/status", proc_root_, pid)));
}

void AnalysisWithHostReadings::ReadLoad(UsageSummary& summary, std::vector<std::uint32_t> pids,
                                        bool has_own_cgroups) {
  if (pids.empty()) return;
  if (const auto load =
          load_.Read(std::move(pids), context_.Parents(), has_own_cgroups, SinceBoot()))
    analysis_.AddLoad(summary, *load, summary.end);
}

}  // namespace gpuward::agent
