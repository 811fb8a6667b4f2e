// The values of the options that several commands share.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/options.h"

namespace gpuward::cli {

/// A member stays empty if the command does not accept its option.
struct CommonOptions {
  /// Whether an option names the fleet's nodes or its server. Otherwise this node is the target.
  bool TargetsFleet() const {
    return !nodes.empty() || flags.contains("server") || flags.contains("token_file") ||
           flags.contains("ca_file");
  }

  config::FlagValues flags;        ///< The settings, such as `--config` and `--runtime-dir`.
  std::vector<std::string> gpus;   ///< The value of each `--gpu`.
  std::vector<std::string> nodes;  ///< The value of each `--node`.
  bool json = false;
};

/// `--since` and `--until` as they were typed. An option that was left out is empty.
struct PeriodOptions {
  std::string since;
  std::string until;
};

/// Values that go to the agent or the server unchanged, by the name of their query parameter.
using ForwardedParameters = std::map<std::string_view, std::string>;

}  // namespace gpuward::cli
