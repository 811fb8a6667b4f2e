// Encodes the records that a node shares with its fleet's server, and the answers that are made
// from them. The order in which shared_records.cc lists each struct's fields is the format. Any
// thread may call these functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "usage/job_overview.h"
#include "usage/usage_report.h"

namespace gpuward::wire {

/// What an `EncodedRecord` holds. Both databases store these numbers, so add new kinds at the end.
enum class RecordKind : std::uint8_t {
  kJob,         ///< A `Job`.
  kDailyUsage,  ///< A `DailyUsage`.
  kEvent,       ///< An `Event`.
  kDiagRun,     ///< The `DiagReport` of a run that has ended.
  kGpuDay,      ///< A `UsageReply` whose summary has the node's whole GPUs for one UTC day.
  kCard,        ///< A `CardRecord`.
};

std::string Encode(const DailyUsage& usage);
std::string Encode(const JobOverview& overview);
std::string Encode(const FleetJobList& list);
std::string Encode(const FleetJob& job);
std::string Encode(const UsageReport& report);

// These accept any bytes, and return nothing if the bytes are damaged.
std::optional<DailyUsage> DecodeDailyUsage(std::string_view bytes);
std::optional<JobOverview> DecodeJobOverview(std::string_view bytes);
std::optional<FleetJobList> DecodeFleetJobList(std::string_view bytes);
std::optional<FleetJob> DecodeFleetJob(std::string_view bytes);
std::optional<UsageReport> DecodeUsageReport(std::string_view bytes);

}  // namespace gpuward::wire
