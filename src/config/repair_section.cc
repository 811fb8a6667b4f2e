#include "config/repair_section.h"

#include "base/time/clock.h"
#include "config/action_values.h"
#include "config/config_file.h"

namespace gpuward::config {
namespace {

using namespace std::chrono_literals;

Result<std::chrono::nanoseconds> ReadPositiveDuration(const DocumentValue& value) {
  const std::chrono::nanoseconds duration = TRY(ParseValue(value, ParseDuration));
  if (duration < 1s)
    return value.Reject("this time must be at least 1s", "write it like 30m or 4h");
  return duration;
}

}  // namespace

Result<> ApplyRepair(const DocumentValue& section, RepairPolicy& policy) {
  TRY(section.AllowOnly({"automatic", "reboot_command", "reboot_timeout", "test", "deadline"}));
  for (const DocumentValue& value : section.children) {
    if (value.key == "automatic") policy.automatic = TRY(ReadAutomation(value));
    if (value.key == "reboot_command") policy.reboot_command = TRY(ReadCommand(value));
    if (value.key == "reboot_timeout") policy.reboot_timeout = TRY(ReadPositiveDuration(value));
    if (value.key == "test") policy.test = TRY(ReadWord<DiagLevel>(value));
    if (value.key == "deadline" && value.text == "none") {
      policy.deadline.reset();
    } else if (value.key == "deadline") {
      policy.deadline = TRY(ReadPositiveDuration(value));
    }
  }
  return {};
}

}  // namespace gpuward::config
