// Joins a `JobAnalysis` with what /proc and the cgroups show of the analysed processes. Call all
// methods on the event loop.
#pragma once

#include <string>

#include "host/load_meter.h"
#include "host/rank_reader.h"
#include "usage/diagnosis/job_analysis.h"

namespace gpuward::agent {

/// What all analyses on the node share.
class AnalysisContext {
 public:
  AnalysisContext(std::string proc_root, std::string sysroot)
      : proc_root_(std::move(proc_root)), sysroot_(std::move(sysroot)), parents_(proc_root_) {}

  /// New analyses use these scales, and those under way keep theirs.
  void SetScales(TimeScales scales) { scales_ = scales; }

  /// Call this once for each snapshot. Returns whether the analyses are to be evaluated now. All
  /// analyses are evaluated together, so that one listing of /proc serves them all.
  bool StartEvaluationIfDue(std::chrono::nanoseconds now);

  /// Returns nothing if there is no such process.
  std::optional<std::uint32_t> UserOf(std::uint32_t pid) const;

  /// Lists /proc at most once for each evaluation.
  const ProcessParents& Parents();

 private:
  friend class AnalysisWithHostReadings;

  std::string proc_root_;
  std::string sysroot_;
  ProcessParents parents_;
  TimeScales scales_;
  std::chrono::nanoseconds evaluated_at_{};
  bool parents_are_current_ = false;
};

class AnalysisWithHostReadings {
 public:
  /// `context` must outlive the analysis.
  explicit AnalysisWithHostReadings(AnalysisContext& context)
      : context_(context),
        analysis_(context.scales_),
        load_(context.proc_root_, context.sysroot_),
        ranks_(context.proc_root_) {}

  JobAnalysis& Get() { return analysis_; }
  const JobAnalysis& Get() const { return analysis_; }

  /// Gives the analysis the ranks of its processes on the GPUs.
  void ReadRanks() { analysis_.SetRanks(ranks_.RanksOf(analysis_.Processes())); }

  /// Gives the analysis the load of these processes and their descendants.
  void ReadLoad(UsageSummary& summary, std::vector<std::uint32_t> pids, bool has_own_cgroups);

 private:
  AnalysisContext& context_;
  JobAnalysis analysis_;
  LoadMeter load_;
  RankReader ranks_;
};

}  // namespace gpuward::agent
