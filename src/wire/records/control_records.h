// What an agent stores so that a restart does not undo a command. Each record holds for one boot.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "control/command.h"
#include "model/node.h"

namespace gpuward::wire {

/// A driver as the agent last saw it, so that its GPUs can be listed without opening it.
struct DriverInventory {
  Vendor vendor = {};
  DriverState state = DriverState::kStarting;
  std::string version = {};
  std::string message = {};
  std::string library_version = {};
  std::string simulation = {};
  std::vector<Identity> gpus = {};  ///< By ordinal. One that was never identified has no UUID.
};

/// Why the agent must keep drivers closed.
struct DetachRecord {
  std::string boot_id = {};
  bool by_command = false;          ///< `gpuward detach` has closed every driver.
  std::string operator_label = {};  ///< The GPU Operator's node label that closes NVIDIA's, if any.
  std::vector<DriverInventory> drivers = {};
};

/// A command has changed a setting that the config also has.
struct SettingOverride {
  std::string uuid = {};
  Action action = Action::kPersistence;
  std::string configured = {};
  std::string value = {};
  double energy_joules = 0;  ///< The GPU's counter at the time. A lower one shows a reset since.
};

struct SettingOverrides {
  std::string boot_id = {};
  std::vector<SettingOverride> overrides = {};
};

std::string Encode(const DetachRecord& record);
std::string Encode(const SettingOverrides& record);

/// Safe on any bytes, and none if they are damaged.
std::optional<DetachRecord> DecodeDetachRecord(std::string_view bytes);
std::optional<SettingOverrides> DecodeSettingOverrides(std::string_view bytes);

}  // namespace gpuward::wire
