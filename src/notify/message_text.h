// Writes incidents as text for people. These functions do no I/O.
#pragma once

#include <span>
#include <string>

#include "model/incident.h"

namespace gpuward::notify {

/// The codes of the two incidents of the kind `kRepair` that have no node.
inline constexpr std::string_view kTestCode = "test";
inline constexpr std::string_view kAnnouncementCode = "fleet";

/// Returns one line such as "GPU failed: GPU 3 on gpu01".
std::string Headline(const Incident& incident);

/// Returns one line such as "slurm 42 (ada, physics), pod ml/train-0".
std::string DescribeJobs(std::span<const AffectedJob> jobs);

/// Returns a paragraph for each group of similar incidents. The text is shortened where it would be
/// too long for a chat, and has no control character other than its own newlines.
std::string DescribeIncidents(std::span<const Incident> incidents);

}  // namespace gpuward::notify
