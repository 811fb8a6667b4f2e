// Reads the parameters of the requests about jobs and usage, which an agent and a server share.
#pragma once

#include "api/request_parameters.h"
#include "usage/job_overview.h"
#include "usage/usage_report.h"

namespace gpuward::api {

inline constexpr std::int64_t kMaxJobsInAnswer = 1000;
inline constexpr std::int64_t kMaxJobOffset = 10'000'000;
/// How much longer than other requests a list of jobs or a report of usage may take.
inline constexpr std::chrono::minutes kMaxReportTime{2};

Result<JobQuery> JobQueryOf(const RequestParameters& parameters);

/// Widens the period to whole UTC days. The default is this month, by user.
Result<UsageQuery> UsageQueryOf(const RequestParameters& parameters, WallTime now);

/// Is like `ParseTimestamp`, except that a date without a time of day is a UTC day, as are "today"
/// and "yesterday". Local midnight would otherwise pull a whole further day into a report.
Result<WallTime> ParseUsageTime(std::string_view text, WallTime now);

}  // namespace gpuward::api
