#include "agent/jobs/hosted_analysis.h"

#include <ranges>

#include "base/time/clock.h"

namespace gpuward::agent {

bool AnalysisHost::StartRound(std::chrono::nanoseconds now) {
  if (now - evaluated_at_ < scales_.Evaluation()) return false;
  evaluated_at_ = now;
  parents_are_current_ = false;
  return true;
}

const ProcessParents& AnalysisHost::Parents() {
  if (!std::exchange(parents_are_current_, true)) parents_.Update();
  return parents_;
}

void HostedAnalysis::ReadProcesses(UsageSummary& summary, bool has_own_cgroups) {
  const RankReader::Processes processes = analysis_.Processes();
  analysis_.SetRanks(ranks_.RanksOf(processes));
  if (processes.empty()) return;
  const auto pids = processes | std::views::keys;
  if (const auto load =
          load_.Read({pids.begin(), pids.end()}, host_.Parents(), has_own_cgroups, SinceBoot()))
    analysis_.AddLoad(summary, *load, summary.end);
}

}  // namespace gpuward::agent
