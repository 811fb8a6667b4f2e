// Xids, which the driver reports both as NVML events and in the kernel's log.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "sim/state.h"

namespace gpuward::sim {

/// In the simulation's directory, in the format of /dev/kmsg.
inline constexpr const char* kKernelLogFile = "/kmsg";

struct NewXid {
  std::uint32_t code = 0;
  std::string only = {};  ///< "events" or "log". Empty for both.
  std::optional<std::uint32_t> pid = {};
  std::optional<unsigned> gpu_instance = {};
  std::string text = "simulated";
};

Result<> RaiseXid(const std::string& directory, SimGpu& gpu, const NewXid& xid);

}  // namespace gpuward::sim
