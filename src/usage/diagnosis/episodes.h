// Some diagnoses hold for a time and then pass. Each such time is an episode, and a job's record
// keeps its longest episodes. These functions do no I/O and read no clock.
#pragma once

#include <span>
#include <vector>

#include "usage/diagnosis/series.h"

namespace gpuward {

/// Whether the code describes a part of a job's time, and not the job as a whole.
bool IsEpisode(DiagnosisCode code);

/// Orders the diagnoses of one code: episodes by their length, and the others by their weight.
double ImportanceOf(const Diagnosis& diagnosis);

/// Returns null if no diagnosis with this code is ongoing.
const Diagnosis* FindOngoing(std::span<const Diagnosis> diagnoses, DiagnosisCode code);

/// Returns those of `kLiveDiagnoses` that are ongoing.
std::vector<DiagnosisCode> RaisedIn(std::span<const Diagnosis> diagnoses);

/// Extends or starts an episode for each diagnosis that holds `now`, and ends the other episodes.
void UpdateEpisodes(std::vector<Diagnosis>& record, std::vector<Diagnosis> current, WallTime now,
                    const TimeScales& scales);

/// Call this when the job has ended.
void EndEpisodes(std::vector<Diagnosis>& record);

}  // namespace gpuward
