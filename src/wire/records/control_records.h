// The records that an agent stores so that its restart does not undo a command. Each record is
// valid only during the boot that wrote it. Any thread may call these functions.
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
  std::vector<Identity> gpus = {};  ///< In order of ordinal. An unidentified GPU has no UUID.
};

/// Records that the agent has detached from drivers, so that it keeps them closed after a restart.
struct DetachRecord {
  std::string boot_id = {};
  bool by_command = false;          ///< `gpuward detach` has closed every driver.
  std::string operator_label = {};  ///< The GPU Operator's label that closed NVIDIA's driver.
  std::vector<DriverInventory> drivers = {};
};

/// Records that a command changed a setting of one GPU away from the value in the configuration.
struct SettingOverride {
  std::string uuid = {};
  Action action = Action::kPersistence;
  std::string configured = {};  ///< The configuration's value at the time of the command.
  std::string value = {};       ///< The value that the command set.
  /// The GPU's energy counter at the time. A lower reading shows that the GPU has been reset since.
  double energy_joules = 0;
};

/// All of the node's overrides, and the boot in which they were made.
struct SettingOverrides {
  std::string boot_id = {};
  std::vector<SettingOverride> overrides = {};
};

std::string Encode(const DetachRecord& record);
std::string Encode(const SettingOverrides& record);

/// These decode untrusted bytes, and return nothing if the bytes are damaged.
std::optional<DetachRecord> DecodeDetachRecord(std::string_view bytes);
std::optional<SettingOverrides> DecodeSettingOverrides(std::string_view bytes);

}  // namespace gpuward::wire
