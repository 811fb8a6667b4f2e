// The JSON documents about health and events. Fields may be added, never changed.
#pragma once

#include <span>
#include <string>

#include "base/formats/json_writer.h"
#include "model/event.h"
#include "model/node.h"

namespace gpuward::api {

/// The numbers are Nagios's exit statuses.
enum class Verdict { kOk, kWarning, kCritical, kUnknown };
constexpr auto WordsOf(Verdict) { return Words("ok", "warning", "critical", "unknown"); }

/// Unknown if there is no GPU to judge, or if the agent has fallen silent.
Verdict VerdictOn(const Node& node);

std::string HealthJson(const Node& node);

void WriteEvent(JsonWriter& json, const Event& event);
/// `store_error` says why stored events may be missing from the list.
std::string EventsJson(const Node& node, std::span<const Event> events,
                       std::string_view store_error = {});

/// One event that stands alone, and so names its node.
std::string EventJson(const Node& node, const Event& event);

}  // namespace gpuward::api
