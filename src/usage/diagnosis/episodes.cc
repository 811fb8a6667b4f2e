#include "usage/diagnosis/episodes.h"

#include <algorithm>

#include "base/time/clock.h"

namespace gpuward {
namespace {

constexpr std::ptrdiff_t kMaxEpisodesOfCode = 3;

/// Whether the episode should keep its earlier evidence. A node alone knows less than the server, a
/// restarted agent does not know which GPU stopped first, and a recovering straggler differs less.
bool HasWeakerEvidence(const Diagnosis& now, const Diagnosis& before) {
  if (now.is_across_nodes != before.is_across_nodes) return before.is_across_nodes;
  if (now.gpus.empty() || before.gpus.empty()) return !before.gpus.empty();
  return now.gpus.front() == before.gpus.front() && now.weight < before.weight;
}

void DropShortestIfTooMany(std::vector<Diagnosis>& record, DiagnosisCode code) {
  if (std::ranges::count(record, code, &Diagnosis::code) <= kMaxEpisodesOfCode) return;
  record.erase(std::ranges::min_element(record, {}, [&](const Diagnosis& episode) {
    return std::tuple(episode.code != code, episode.ongoing, ImportanceOf(episode));
  }));
}

}  // namespace

bool IsEpisode(DiagnosisCode code) {
  return code == DiagnosisCode::kStuck || code == DiagnosisCode::kStraggler ||
         code == DiagnosisCode::kInputBound;
}

double ImportanceOf(const Diagnosis& diagnosis) {
  return IsEpisode(diagnosis.code) ? Seconds(diagnosis.end - diagnosis.start) : diagnosis.weight;
}

const Diagnosis* FindOngoing(std::span<const Diagnosis> diagnoses, DiagnosisCode code) {
  const auto found = std::ranges::find_if(
      diagnoses, [&](const Diagnosis& each) { return each.ongoing && each.code == code; });
  return found == diagnoses.end() ? nullptr : &*found;
}

std::vector<DiagnosisCode> RaisedIn(std::span<const Diagnosis> diagnoses) {
  std::vector<DiagnosisCode> raised;
  for (const DiagnosisCode code : kLiveDiagnoses) {
    if (FindOngoing(diagnoses, code)) raised.push_back(code);
  }
  return raised;
}

void UpdateEpisodes(std::vector<Diagnosis>& record, std::vector<Diagnosis> current, WallTime now,
                    const TimeScales& scales) {
  for (Diagnosis& episode : record) {
    if (!episode.ongoing || FindOngoing(current, episode.code)) continue;
    // A checkpoint hides a straggler for a while. A stuck job that works is no longer stuck.
    episode.ongoing =
        episode.code != DiagnosisCode::kStuck && now - episode.end < scales.min_duration;
  }
  for (Diagnosis& found : current) {
    // A stall that is found again after a gap in the verdicts is still the same stall.
    const auto same = std::ranges::find_if(record, [&](const Diagnosis& episode) {
      return episode.code == found.code && (episode.ongoing || episode.end >= found.start);
    });
    const DiagnosisCode code = found.code;
    if (same != record.end()) found.start = std::min(found.start, same->start);
    found.end = std::max(now, found.start);

    if (same == record.end()) {
      record.push_back(std::move(found));
      DropShortestIfTooMany(record, code);
    } else if (HasWeakerEvidence(found, *same)) {
      same->end = found.end;
      same->ongoing = true;
    } else {
      *same = std::move(found);
    }
  }
}

void EndEpisodes(std::vector<Diagnosis>& record) {
  for (Diagnosis& episode : record) episode.ongoing = false;
}

}  // namespace gpuward
