// The JSON documents about use over time. Fields may be added, never changed.
#pragma once

#include <span>
#include <string>

#include "base/formats/json_writer.h"
#include "model/node.h"
#include "usage/job.h"

namespace gpuward::api {

/// The fields of a summary. With `held`, its devices were somebody's all along, and have GPU-hours
/// and gaps.
void WriteSummary(JsonWriter& json, const UsageSummary& summary, bool held);

std::string JobJson(const Node& node, const Job& job);

// In these, `store_error` says why what is stored may be missing from the answer.
std::string StatsJson(const Node& node, const UsageSummary& summary,
                      std::string_view store_error = {});
std::string JobsJson(const Node& node, std::span<const Job> jobs,
                     std::string_view store_error = {});
std::string HistoryJson(const Node& node, const UsageSummary& span, Resolution resolution,
                        std::span<const Series> all, std::span<const Metric> metrics,
                        std::string_view store_error = {});

}  // namespace gpuward::api
