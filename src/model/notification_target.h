// A receiver of notifications, and the rules for its settings.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/time/clock.h"
#include "model/notification.h"

namespace gpuward {

/// Where a target's messages go. Exactly one member is set. The URL is a secret.
struct TargetAddress {
  std::string url = {};
  std::string url_file = {};
};

/// All about a target that may be shown.
struct NotificationTarget {
  bool IsFailing() const { return failures >= kFailuresToReport; }

  static constexpr std::int64_t kFailuresToReport = 3;

  std::string name = {};
  NotificationFormat format = NotificationFormat::kJson;
  std::vector<NotificationKind> on = {};
  std::string hosts = {};  ///< A host list. If it is empty, the target is told of every node.
  WallTime created = {};
  std::string creator = {};
  std::int64_t pending = 0;   ///< How many incidents have yet to be delivered.
  std::int64_t failures = 0;  ///< How many deliveries in a row have failed.
  std::string last_error = {};
  std::optional<WallTime> delivered_at = {};
};

inline constexpr std::size_t kMaxNotificationTargets = 16;

/// The starts of the warnings that `gpuward doctor` reports as faults.
inline constexpr std::string_view kNotNotifyingPrefix = "notifications are not being delivered";
inline constexpr std::string_view kOnChangeFailsPrefix = "the last run of health.on_change failed";

/// While a server cannot deliver notifications, this file in its state directory has one such
/// warning on each line.
inline constexpr const char* kNotificationWarningsFile = "/server/notification-warnings";

std::vector<NotificationKind> DefaultNotificationKinds();

// No error of these functions repeats the text that was checked, which may be a URL.
Result<> CheckTargetName(std::string_view name);
Result<> CheckTargetUrl(std::string_view url);
Result<> CheckUrlFileName(std::string_view path);
Result<> CheckNotificationKinds(std::span<const NotificationKind> kinds);

}  // namespace gpuward
