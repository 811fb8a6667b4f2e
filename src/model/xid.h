// NVIDIA's Xid error codes.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/event.h"

namespace gpuward {

/// One report of an Xid, from NVML's events or from the kernel's log.
struct Xid {
  int code = 0;
  std::chrono::nanoseconds at{};  ///< Since boot.
  std::string gpu = {};  ///< NVML gives its UUID, the log its PCI address without function.
  std::optional<int> gpu_instance = {};
  // Only the log has the rest.
  std::optional<std::uint32_t> pid = {};
  std::string process = {};
  std::string text = {};

  bool operator==(const Xid&) const = default;
};

struct XidInfo {
  std::string_view meaning;
  Cause cause;
  Health severity;  ///< `ok` for an application's, `warning` if it passes, `failed` if it is fatal.
  std::string_view action;
};

/// `text` is the kernel's, which for some codes says whether this one is fatal.
XidInfo InfoOfXid(int code, std::string_view text = {});

}  // namespace gpuward
