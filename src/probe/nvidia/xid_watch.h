// Receives a GPU's Xid errors, which are the numbered error reports of NVIDIA's driver, from NVML's
// events.
#pragma once

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// Watches one GPU. Each watch has its own NVML event set, because only one thread may use a set.
class XidWatch {
 public:
  XidWatch(const NvmlLibrary& nvml, Device device);
  XidWatch(const XidWatch&) = delete;
  XidWatch& operator=(const XidWatch&) = delete;
  ~XidWatch();

  /// Returns 0 if the watch works, and otherwise the reason why not. The value is never an Xid's
  /// number, because the agent keeps track of the last Xid.
  const Reading& State() const { return state_; }

  /// Returns the Xids that have arrived since the last call. Never blocks.
  std::vector<Xid> Take();

 private:
  const NvmlLibrary& nvml_;
  EventSet events_ = nullptr;
  Reading state_ = 0;
};

}  // namespace gpuward::probe::nvidia
