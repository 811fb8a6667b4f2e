#include "usage/diagnosis/conclusion.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "model/host_ranges.h"
#include "usage/diagnosis/episodes.h"
#include "usage/diagnosis/wording.h"

namespace gpuward {
namespace {

constexpr double kLowUtilization = 0.5;

std::string_view DescribeMissing(MissingEvidence missing) {
  switch (missing) {
    case MissingEvidence::kUtilization:
      return "utilization";
    case MissingEvidence::kSmActivity:
      return "SM activity";
    case MissingEvidence::kCpuUse:
      break;
  }
  return "CPU use";
}

/// Returns the highest mean utilization of the job's devices, or NaN if there is none.
double HighestUtilization(const UsageSummary& summary) {
  double highest = NAN;
  for (const UsageAccount& account : summary.accounts) {
    const Statistic& utilization = account.usage[Metric::kUtilization];
    if (utilization.seconds > 0) highest = std::fmax(highest, utilization.mean);
  }
  return highest;
}

std::string NoteOn(const JobDiagnoses& all, double highest_utilization) {
  const bool found_nothing = all.found.empty();
  if (all.examined_seconds == 0)
    return found_nothing ? "There is no diagnosis, because there are no readings to judge." : "";
  if (all.examined_seconds < all.required_seconds) {
    const bool in_minutes = std::fmod(all.required_seconds, 60) == 0 && all.required_seconds > 60;
    return found_nothing
               ? fmt::format("There is no diagnosis, because that takes {:g} {} of readings.",
                             all.required_seconds / (in_minutes ? 60 : 1),
                             in_minutes ? "minutes" : "seconds")
               : "";
  }
  std::vector<std::string> sentences;
  // Low use without a known cause is no diagnosis, but it is no clean result either.
  if (found_nothing && highest_utilization < kLowUtilization) {
    sentences.push_back(
        fmt::format("The highest mean utilization was {}, and the readings do not show why.",
                    Percent(highest_utilization)));
  } else if (found_nothing && !std::isnan(highest_utilization)) {
    sentences.emplace_back("The readings show no sign of a problem.");
  }
  std::vector<std::string_view> names;
  names.reserve(all.missing.size());
  for (const MissingEvidence missing : all.missing) names.push_back(DescribeMissing(missing));
  if (!names.empty())
    sentences.push_back(fmt::format("Without readings of {}, some causes could not be checked.",
                                    Join(names, " or ")));
  return Join(sentences, " ");
}

/// Puts the worst diagnosis of each code before any second diagnosis of a code.
Conclusion Conclude(JobDiagnoses all, double highest_utilization) {
  Conclusion conclusion{{}, NoteOn(all, highest_utilization)};
  std::ranges::sort(all.found, {}, [](const Diagnosis& diagnosis) {
    return std::tuple(diagnosis.code, !diagnosis.ongoing, -ImportanceOf(diagnosis),
                      diagnosis.start);
  });
  std::vector<Diagnosis> repeats;
  for (Diagnosis& diagnosis : all.found) {
    const bool is_repeat =
        !conclusion.diagnoses.empty() && conclusion.diagnoses.back().code == diagnosis.code;
    (is_repeat ? repeats : conclusion.diagnoses).push_back(std::move(diagnosis));
  }
  std::ranges::move(repeats, std::back_inserter(conclusion.diagnoses));
  return conclusion;
}

/// One node's diagnosis.
struct NodeDiagnosis {
  std::string node;
  Diagnosis diagnosis;
};

/// Returns `all` in groups that each tell of the same thing. Each group starts with its best
/// account of that thing.
std::vector<std::vector<NodeDiagnosis>> GroupAlike(std::vector<NodeDiagnosis> all) {
  std::ranges::sort(all, {}, [](const NodeDiagnosis& each) {
    const Diagnosis& diagnosis = each.diagnosis;
    const bool names_suspect = diagnosis.code == DiagnosisCode::kStuck && !diagnosis.gpus.empty();
    return std::tuple(!diagnosis.is_across_nodes, !names_suspect, -ImportanceOf(diagnosis),
                      std::string_view(each.node));
  });
  std::vector<std::vector<NodeDiagnosis>> groups;
  for (NodeDiagnosis& each : all) {
    const Diagnosis& own = each.diagnosis;
    const auto alike = std::ranges::find_if(groups, [&](const std::vector<NodeDiagnosis>& group) {
      const Diagnosis& first = group.front().diagnosis;
      return first.code == own.code &&
             (!IsEpisode(own.code) || (first.start <= own.end && own.start <= first.end));
    });
    (alike == groups.end() ? groups.emplace_back() : *alike).push_back(std::move(each));
  }
  return groups;
}

Diagnosis Merge(const std::vector<NodeDiagnosis>& group) {
  auto [node, merged] = group.front();
  std::set<std::string> other_nodes;
  for (const NodeDiagnosis& each : group) {
    if (each.node != node) other_nodes.insert(each.node);
    merged.ongoing = merged.ongoing || each.diagnosis.ongoing;
  }
  if (merged.is_across_nodes) return merged;
  for (JobGpu& gpu : merged.gpus) gpu.node = node;
  merged.evidence = fmt::format("on {}, {}", node, merged.evidence);
  if (!other_nodes.empty()) {
    merged.evidence +=
        fmt::format(", and the like was found on {}",
                    FoldHostNames(std::vector(other_nodes.begin(), other_nodes.end())));
  }
  return merged;
}

}  // namespace

std::string_view TitleOf(DiagnosisCode code) {
  constexpr std::array<std::string_view, kEnumNames<DiagnosisCode>.size()> kTitles{
      "Stuck",          "Straggler",
      "Memory growing", "Waiting for input",
      "Unused GPU",     "Near the memory limit",
      "Throttled",      "Would fit a smaller GPU"};
  return kTitles[static_cast<std::size_t>(code)];
}

Conclusion ConclusionOf(const UsageSummary& summary) {
  return Conclude(summary.diagnoses, HighestUtilization(summary));
}

Conclusion ConclusionOf(std::span<const JobPart> parts) {
  if (parts.size() == 1) return ConclusionOf(parts.front().job.summary);
  JobDiagnoses all;
  std::set<MissingEvidence> missing;
  std::vector<NodeDiagnosis> found;
  double highest_utilization = NAN;
  for (const auto& [node, job] : parts) {
    const JobDiagnoses& own = job.summary.diagnoses;
    all.examined_seconds = std::max(all.examined_seconds, own.examined_seconds);
    all.required_seconds = std::max(all.required_seconds, own.required_seconds);
    highest_utilization = std::fmax(highest_utilization, HighestUtilization(job.summary));
    missing.insert(own.missing.begin(), own.missing.end());
    if (own.examined_seconds == 0) missing.insert(MissingEvidence::kUtilization);
    for (const Diagnosis& diagnosis : own.found) {
      if (diagnosis.code != DiagnosisCode::kWouldFitSmaller) found.push_back({node, diagnosis});
    }
  }
  all.missing.assign(missing.begin(), missing.end());
  for (const auto& group : GroupAlike(std::move(found))) all.found.push_back(Merge(group));
  return Conclude(std::move(all), highest_utilization);
}

}  // namespace gpuward
