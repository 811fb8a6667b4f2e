// Writes the body of the request that tells a target of some incidents. It does no I/O.
#pragma once

#include <span>
#include <string>

#include "model/incident.h"

namespace gpuward::notify {

/// Alertmanager forgets an alert that is not repeated, so the faults that have not ended are sent
/// to it again this often.
inline constexpr std::chrono::seconds kAlertRepeatPeriod{60};

std::string MessageBody(NotificationFormat format, std::span<const Incident> incidents,
                        WallTime now);

/// Returns the body of the message that `gpuward notify test` sends.
std::string TestMessageBody(NotificationFormat format, const std::string& target, WallTime now);

}  // namespace gpuward::notify
