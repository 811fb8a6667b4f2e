// Stores which of the config's settings a command has overridden since the last boot, so that a
// restart of the agent does not undo the command. Use it from one thread.
#pragma once

#include <optional>
#include <string>

#include "base/system/worker.h"
#include "wire/records/control_records.h"

namespace gpuward::agent {

class OverrideFile {
 public:
  /// Reads the file. A file that is damaged, or is from another boot, holds no overrides.
  OverrideFile(std::string path, const std::string& boot_id);
  ~OverrideFile();

  std::optional<wire::SettingOverride> Find(const std::string& uuid, Action action) const;

  // These write the file in the background, if they change anything.
  void Put(wire::SettingOverride entry);
  void Erase(const std::string& uuid, Action action);

 private:
  void Store();

  std::string path_;
  wire::SettingOverrides record_;
  Worker disk_;
};

}  // namespace gpuward::agent
