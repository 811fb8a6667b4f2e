// Writes the JSON documents about use over time: summaries, jobs and history. Fields may be added,
// here and in api/schemas.yaml, but never changed. These functions may be called on any thread.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "base/formats/json_writer.h"
#include "model/node.h"
#include "usage/job_overview.h"

namespace gpuward::api {

/// Drops the meaningless last digits of a sum or a mean.
double Rounded(double value);

/// Writes the fields that say which job this is, and whose.
void WriteJobIdentity(JsonWriter& json, const JobOverview& job);
void WriteGap(JsonWriter& json, const Gap& gap);
void WriteCpuUsage(JsonWriter& json, const CpuUsage& cpu);
/// Writes an object for each GPU of a job into an open array. `more_fields` adds to each object.
void WriteHeldGpus(JsonWriter& json, const UsageSummary& summary,
                   const std::function<void()>& more_fields);

/// Writes the fields of a summary. `was_held` says that a job or a run held the devices for the
/// whole period, and adds the fields for GPU-hours and gaps.
void WriteSummary(JsonWriter& json, const UsageSummary& summary, bool was_held);

std::string JobJson(const Node& node, const Job& job);

// `store_error` says why stored records may be missing from the document.
// `as_of` is that of a `UsageReply`.
std::string StatsJson(const Node& node, const UsageSummary& summary,
                      std::string_view store_error = {}, std::optional<WallTime> as_of = {});
std::string JobsJson(const Node& node, std::span<const Job> jobs,
                     std::string_view store_error = {});
std::string HistoryJson(const Node& node, const UsageSummary& span, Resolution resolution,
                        std::span<const UsageSeries> all, std::span<const Metric> metrics,
                        std::string_view store_error = {});

}  // namespace gpuward::api
