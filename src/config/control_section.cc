#include "config/control_section.h"

#include "config/config_file.h"
#include "config/instructions.h"

namespace gpuward::config {
namespace {

constexpr std::size_t kMaxEntries = 64;

Result<DesiredSetting> ReadDesiredSetting(const DocumentValue& entry) {
  std::vector<std::string_view> keys{"gpus"};
  for (const Action action : kAllValues<Action>) {
    if (TraitsOf(action).is_setting) keys.push_back(EnumName(action));
  }
  TRY(entry.AllowOnly(keys));
  DesiredSetting desired;
  for (const DocumentValue& value : entry.children) {
    if (value.key == "gpus") {
      desired.gpus = TRY(ReadRules(value, true));
      continue;
    }
    const auto instructions =
        ParseInstructions({{*ParseEnum<Action>(value.key), TRY(value.Text())}});
    if (!instructions) {
      std::string_view cause = instructions.error().message;
      if (cause.starts_with(value.key + ": ")) cause.remove_prefix(value.key.size() + 2);
      return value.Reject(cause, instructions.error().hint);
    }
    desired.instructions.push_back(instructions->front());
  }
  if (!entry.Find("gpus") || desired.instructions.empty()) {
    return entry.Reject("an entry needs the key gpus, and at least one setting",
                        "write it like {gpus: all, power_limit: 300W}");
  }
  if (const auto together = ParseInstructions(desired.instructions); !together)
    return entry.Reject(together.error().message);
  return desired;
}

}  // namespace

Result<> ApplyControl(const DocumentValue& section, ControlPolicy& policy) {
  TRY(section.AllowOnly({"group", "settings"}));
  if (const DocumentValue* group = section.Find("group")) policy.group = TRY(group->Text());
  if (const DocumentValue* list = section.Find("settings")) {
    if (list->Items().size() > kMaxEntries)
      return list->Reject(fmt::format("the list has over {} entries", kMaxEntries));
    policy.settings.clear();
    for (const DocumentValue& entry : list->Items())
      policy.settings.push_back(TRY(ReadDesiredSetting(entry)));
  }
  return {};
}

}  // namespace gpuward::config
