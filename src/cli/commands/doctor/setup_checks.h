// What `gpuward doctor` looks at. Nothing here calls a driver or opens a device.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "model/node.h"

namespace gpuward::cli {

enum class Verdict { kOk, kNote, kFault };
constexpr auto WordsOf(Verdict) { return Words("ok", "note", "fault"); }

struct Check {
  Verdict verdict;
  std::string code;
  std::string message;
  std::string hint = {};
};

/// The kernel's side: PCI devices, their driver and the device files.
std::vector<Check> CheckMachine(const config::Config& config);

/// All that a snapshot shows.
std::vector<Check> CheckNode(const Node& node, const config::Config& config);

}  // namespace gpuward::cli
