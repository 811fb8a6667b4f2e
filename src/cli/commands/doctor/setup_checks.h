// The checks that `gpuward doctor` runs. None of them calls a driver or opens a device.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "model/node.h"

namespace gpuward::cli {

enum class CheckLevel { kOk, kNote, kFault };
constexpr auto EnumNamesOf(CheckLevel) { return NameList("ok", "note", "fault"); }

/// The result of one check.
struct SetupCheck {
  CheckLevel verdict;
  std::string code;
  std::string message;
  std::string hint = {};  ///< What the user can do about it.
};

/// Checks the PCI devices, their kernel drivers and their device files.
std::vector<SetupCheck> CheckMachine(const config::Config& config);

/// Checks the agent, the drivers and the GPUs, as the snapshot shows them.
std::vector<SetupCheck> CheckNode(const Node& node, const config::Config& config);

/// Returns a fault for each target that a server on this host keeps failing to notify.
std::vector<SetupCheck> CheckServerNotifications(const config::Config& config);

}  // namespace gpuward::cli
