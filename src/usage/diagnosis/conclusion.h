// What a report says about a job: its diagnoses in the order of their importance, and what could
// not be checked. The text and the JSON both come from here. These functions do no I/O.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "usage/job_overview.h"

namespace gpuward {

struct Conclusion {
  /// A report's text shows only this many diagnoses.
  static constexpr std::size_t kMaxShown = 3;

  std::vector<Diagnosis> diagnoses;
  /// Says that nothing was found, or why something could not be checked. It may be empty.
  std::string note;
};

/// Returns the words that a diagnosis's sentence starts with, such as "Stuck".
std::string_view TitleOf(DiagnosisCode code);

Conclusion ConclusionOf(const UsageSummary& summary);

/// Merges the nodes' diagnoses, so that each code appears only for the node where it is worst.
Conclusion ConclusionOf(std::span<const JobPart> parts);

}  // namespace gpuward
