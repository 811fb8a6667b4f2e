// Where and what an agent pushes over OTLP, the OpenTelemetry Protocol, as plain values.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/enum_names.h"
#include "model/gpu.h"

namespace gpuward {

/// A kind of telemetry. Each kind has its own URL. The agent's events are sent as logs.
enum class OtlpSignal : std::uint8_t { kMetrics, kLogs };
constexpr auto EnumNamesOf(OtlpSignal) { return NameList("metrics", "logs"); }

/// Whether a counter is sent as its total, or as its increase since the previous push.
enum class Temporality : std::uint8_t { kCumulative, kDelta };
constexpr auto EnumNamesOf(Temporality) { return NameList("cumulative", "delta"); }

/// How to reach the receiver of one signal. A path is absolute, or empty if there is no such file.
struct OtlpTarget {
  std::string url = {};
  std::string headers = {};  ///< A line "Name: value" for each header. They are secrets.
  std::string headers_file = {};
  std::string ca_file = {};
  std::string client_certificate = {};
  std::string client_key = {};
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
  bool gzip = false;

  bool operator==(const OtlpTarget&) const = default;
};

/// What the pushes hold, and how often the metrics are pushed.
struct OtlpContent {
  std::chrono::nanoseconds interval = std::chrono::seconds(10);
  Temporality temporality = Temporality::kCumulative;
  bool gpuward_metrics = true;  ///< If false, only the `hw.*` metrics are pushed.
  /// These attributes describe the node. Of two with the same key, the later one counts.
  std::vector<Attribute> resource_attributes = {};
};

/// The result of combining the config file with the `OTEL_*` variables.
struct OtlpPlan {
  const std::optional<OtlpTarget>& TargetOf(OtlpSignal signal) const {
    return targets.at(static_cast<std::size_t>(signal));
  }

  std::array<std::optional<OtlpTarget>, 2> targets = {};  ///< One for each signal that is pushed.
  OtlpContent content = {};
  std::vector<std::string> warnings = {};  ///< What is wrong with the variables.
};

/// How the pushes of one signal have fared. An item is a data point or a log record.
struct OtlpStatus {
  OtlpSignal signal = {};
  std::int64_t failures = 0;  ///< How many requests have failed in a row.
  std::int64_t pending_items = 0;
  std::int64_t sent_items = 0;
  std::int64_t dropped_items = 0;
};

/// The start of an agent's warning that a signal does not reach its receiver.
inline constexpr std::string_view kOtlpFailsPrefix = "OTLP is not being delivered";
/// The start of an agent's warning that it ignores a variable, which the warning then names.
inline constexpr std::string_view kOtelVariablePrefix = "OTEL_";

}  // namespace gpuward
