// Writes the JSON documents about health and events. Fields may be added, here and in
// api/schemas.yaml, but never changed. These functions may be called on any thread.
#pragma once

#include <span>
#include <string>

#include "base/formats/json_writer.h"
#include "model/event.h"
#include "model/node.h"

namespace gpuward::api {

/// The health of a whole node. The numbers are the exit statuses of a Nagios check.
enum class NodeHealthStatus { kOk, kWarning, kCritical, kUnknown };
constexpr auto EnumNamesOf(NodeHealthStatus) {
  return NameList("ok", "warning", "critical", "unknown");
}

/// Returns `kUnknown` if the node has no GPU, is still starting, or has a stale snapshot.
NodeHealthStatus HealthStatusOf(const Node& node);

/// With `verbose`, the node and each GPU list the results of their checks.
std::string HealthJson(const Node& node, bool verbose);

void WriteEvent(JsonWriter& json, const Event& event);
/// `store_error` says why stored events may be missing from the list. `as_of` is that of a
/// `UsageReply`.
std::string EventsJson(const Node& node, std::span<const Event> events,
                       std::string_view store_error = {}, std::optional<WallTime> as_of = {});

/// Returns a single event with its node's name, as streams and event hooks receive it.
std::string EventJson(const Node& node, const Event& event);

}  // namespace gpuward::api
