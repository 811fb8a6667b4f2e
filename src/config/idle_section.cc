#include "config/idle_section.h"

#include "base/text/strings.h"
#include "base/time/clock.h"
#include "config/action_values.h"
#include "config/config_file.h"

namespace gpuward::config {
namespace {

constexpr std::size_t kMaxExemptionBytes = 512;

Result<std::chrono::nanoseconds> ReadIdleTime(const DocumentValue& value) {
  const std::chrono::nanoseconds time = TRY(ParseValue(value, ParseDuration));
  if (time < std::chrono::seconds(1))
    return value.Reject("the time must be at least 1s", "write it like 2h");
  return time;
}

Result<std::optional<std::chrono::nanoseconds>> ReadEndTime(const DocumentValue& value) {
  if (value.text == "never") return std::nullopt;
  return TRY(ReadIdleTime(value));
}

/// An exemption that is lost or mistyped would end somebody's work, so the list is read strictly.
Result<std::vector<std::string>> ReadExemptions(const DocumentValue& list) {
  if (list.kind == DocumentValue::Kind::kEmpty)
    return list.Reject("the list is missing", "write [] if it is meant to be empty");
  std::vector<std::string> exemptions;
  for (const DocumentValue& item : list.Items()) {
    const std::string& text = exemptions.emplace_back(TRY(item.Text()));
    const std::string name = text.substr(0, text.find('='));
    if (name.empty() || name.find_first_of(", \t\n*") != std::string::npos)
      return item.Reject(Quoted(text) + " is not one name", "write the list like [first, second]");
    if (text.size() > kMaxExemptionBytes)
      return item.Reject(fmt::format("the text has over {} bytes", kMaxExemptionBytes));
  }
  return exemptions;
}

Result<> ApplyExemptions(const DocumentValue& section, IdlePolicy& policy) {
  TRY(section.AllowOnly({"users", "accounts", "namespaces", "annotations"}));
  for (const DocumentValue& list : section.children) {
    if (list.key == "users") policy.exempt_users = TRY(ReadExemptions(list));
    if (list.key == "accounts") policy.exempt_accounts = TRY(ReadExemptions(list));
    if (list.key == "namespaces") policy.exempt_namespaces = TRY(ReadExemptions(list));
    if (list.key == "annotations") policy.exempt_annotations = TRY(ReadExemptions(list));
  }
  return {};
}

}  // namespace

Result<> ApplyIdle(const DocumentValue& section, IdlePolicy& policy) {
  TRY(section.AllowOnly({"enforce", "warn_after", "end_after", "on_warning", "exempt"}));
  for (const DocumentValue& value : section.children) {
    if (value.key == "enforce") policy.enforce = TRY(ReadAutomation(value));
    if (value.key == "warn_after") policy.warn_after = TRY(ReadIdleTime(value));
    if (value.key == "end_after") policy.end_after = TRY(ReadEndTime(value));
    if (value.key == "on_warning") policy.on_warning = TRY(ReadCommand(value));
    if (value.key == "exempt") TRY(ApplyExemptions(value, policy));
  }
  if (policy.end_after && *policy.end_after <= policy.warn_after) {
    return section.Reject("end_after must be longer than warn_after, which is 1h by default",
                          "both count from when the GPUs fell idle");
  }
  return {};
}

}  // namespace gpuward::config
