// What a command line of nvidia-smi asks for. `commands/` makes a request from the arguments. The
// main program then reads the snapshot, selects the GPUs, and prints what the request formats.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "compat/device_listing.h"

namespace gpuward::compat::smi {

/// The exit statuses of the real nvidia-smi.
enum class SmiStatus {
  kDone = 0,
  kBadArgument = 2,
  kNotSupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kNoDriver = 9,
  kCorruptInforom = 14,
  kGpuLost = 15,
  kOther = 255
};

struct Output {
  std::string text;
  SmiStatus status = SmiStatus::kDone;
  std::optional<Error> problem = {};  ///< What to say on standard error.
};

/// Formats one sample. The span holds the devices of the listing that the user selected.
using Formatter = std::function<Output(const DeviceListing&, std::span<const ListingEntry>)>;

struct Request {
  Formatter format = {};  ///< It is empty if the command line asks only for `help`.
  std::string help = {};
  std::vector<std::string> ids = {};  ///< The values of --id. Empty selects every GPU.
  std::optional<std::chrono::milliseconds> loop = {};  ///< The interval, if the output repeats.
  std::optional<unsigned> count = {};        ///< The number of samples after which the loop ends.
  std::string filename = {};                 ///< The file that takes the place of standard output.
  std::string_view text_without_agent = {};  ///< What a loop prints while there is no agent.
  bool needs_processes = false;              ///< Whether hidden processes are an error.
};

}  // namespace gpuward::compat::smi
