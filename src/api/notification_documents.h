// Writes the JSON document about the targets of notifications. Fields may be added, here and in
// api/schemas.yaml, but never changed. Any thread may call this function.
#pragma once

#include <span>
#include <string>

#include "model/notification_target.h"

namespace gpuward::api {

inline constexpr std::string_view kNotificationTargetsRoute = "/v1/notification-targets";

std::string NotificationTargetsJson(std::span<const NotificationTarget> targets);

}  // namespace gpuward::api
