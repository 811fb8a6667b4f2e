// The sentences that go with the figures of a job, a run or a usage report. The commands print
// them, and the API's documents carry them to the web pages. These functions do no I/O.
#pragma once

#include <string>
#include <vector>

#include "usage/job_overview.h"
#include "usage/usage_report.h"

namespace gpuward {

/// Writes the times in a sentence. A command uses local time, and a document uses RFC 3339.
using TimeFormatter = std::string (*)(WallTime);

/// A device that has readings for less than this share of the time gets a note.
inline constexpr double kMinFullCoverage = 0.98;

/// Returns text such as "2026-12-25 14:20:00 to 14:30:00 (10m 00s)".
std::string DescribeSpan(WallTime start, WallTime end, double seconds, TimeFormatter format_time);

/// Returns text such as "MIG 3 2g.20gb", or the UUID of a partition that has been deleted.
std::string PartitionName(const UsageAccount& account);

/// Says what a reader must know about the figures: sharing, throttling, gaps and removed cards.
std::vector<std::string> NotesOn(const UsageSummary& summary, TimeFormatter format_time);
/// Each note starts with the nodes that it applies to.
std::vector<std::string> NotesOn(const FleetJob& job, TimeFormatter format_time);

/// Names the processes that outlived the job.
std::vector<std::string> WarningsAbout(const Job& job);
/// Also names the nodes whose part of the job is out of date.
std::vector<std::string> WarningsAbout(const FleetJob& job);

std::string DescribeDiagnosis(const Diagnosis& diagnosis, TimeFormatter format_time);

/// Says that the server lacks these nodes' latest records.
std::string DescribeIncompleteNodes(const std::vector<std::string>& nodes);

/// Says how much capacity is in none of the rows, and what a row without a user stands for.
std::vector<std::string> RemarksOnRows(const UsageReport& report);
/// Returns a sentence for each reason why the report may lack something.
std::vector<std::string> NotesOn(const UsageReport& report);

}  // namespace gpuward
