// Writes the JSON documents about use over time: summaries, jobs and history. Fields may be added,
// here and in api/schemas.yaml, but never changed. These functions may be called on any thread.
#pragma once

#include <span>
#include <string>

#include "base/formats/json_writer.h"
#include "model/node.h"
#include "usage/job.h"

namespace gpuward::api {

/// Writes the fields of a summary. `was_held` says that a job or a run held the devices for the
/// whole period, and adds the fields for GPU-hours and gaps.
void WriteSummary(JsonWriter& json, const UsageSummary& summary, bool was_held);

std::string JobJson(const Node& node, const Job& job);

// `store_error` says why stored records may be missing from the document.
std::string StatsJson(const Node& node, const UsageSummary& summary,
                      std::string_view store_error = {});
std::string JobsJson(const Node& node, std::span<const Job> jobs,
                     std::string_view store_error = {});
std::string HistoryJson(const Node& node, const UsageSummary& span, Resolution resolution,
                        std::span<const UsageSeries> all, std::span<const Metric> metrics,
                        std::string_view store_error = {});

}  // namespace gpuward::api
