// Encodes the time series that an agent sends when its fleet's server asks for its history. Any
// thread may call these functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "usage/summary.h"

namespace gpuward::wire {

/// The agent's route for a `HistoryReply`. It takes the parameters of /v1/history.
inline constexpr std::string_view kFleetHistoryRoute = "/internal/fleet-history";

struct HistoryReply {
  WallTime start = {};
  WallTime end = {};
  WallTime now = {};  ///< The time on the node's clock, which the points' times are from.
  Resolution resolution = Resolution::kFull;
  std::vector<UsageSeries> series = {};
  std::string store_error = {};
};

/// Encodes only the statistics of `metrics`.
std::string Encode(const HistoryReply& reply, const std::vector<Metric>& metrics);

/// Accepts any bytes, and returns nothing if they are damaged.
std::optional<HistoryReply> DecodeHistoryReply(std::string_view bytes);

}  // namespace gpuward::wire
