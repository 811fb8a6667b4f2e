#include "config/action_values.h"

#include "base/text/strings.h"
#include "config/config_file.h"

namespace gpuward::config {

Result<std::vector<std::string>> ReadCommand(const DocumentValue& list) {
  constexpr const char* kExample = "write it like [/usr/local/bin/notify, --channel, gpus]";
  std::vector<std::string> command;
  for (const DocumentValue& word : list.Items()) command.push_back(TRY(word.Text()));
  if (list.kind == DocumentValue::Kind::kText && list.text.contains(' ')) {
    return list.Reject("no shell runs this command, so its words must be a list", kExample);
  }
  if (!command.empty() && !command.front().starts_with('/')) {
    return list.Reject("the program needs an absolute path", kExample);
  }
  return command;
}

Result<Automation> ReadAutomation(const DocumentValue& value) {
  // Helm, like other readers of YAML 1.1, turns on and off into true and false.
  if (const Result<bool> on = value.Boolean()) return *on ? Automation::kOn : Automation::kOff;
  return ReadWord<Automation>(value);
}

}  // namespace gpuward::config
