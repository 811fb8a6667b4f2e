// Writes lists of jobs and reports of usage, as JSON and as CSV. Fields may be added, here and in
// api/schemas.yaml, but never changed. These functions may be called on any thread.
#pragma once

#include <span>
#include <string>

#include "usage/job_overview.h"
#include "usage/usage_report.h"

namespace gpuward::api {

std::string JobListJson(const FleetJobList& list);
std::string JobListCsv(std::span<const JobOverview> jobs);

/// Returns a job of the fleet, with one entry for each GPU of each of its nodes.
std::string FleetJobJson(const FleetJob& job);

std::string UsageJson(const UsageReport& report);
/// The CSV has no row for the total, so that a column's sum is the total.
std::string UsageCsv(const UsageReport& report);

}  // namespace gpuward::api
