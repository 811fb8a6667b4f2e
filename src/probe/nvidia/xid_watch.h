// A GPU's Xid errors, from NVML's events.
#pragma once

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// Has an event set of its own, since a set may be used by one thread only.
class XidWatch {
 public:
  XidWatch(const NvmlLibrary& nvml, Device device);
  XidWatch(const XidWatch&) = delete;
  XidWatch& operator=(const XidWatch&) = delete;
  ~XidWatch();

  /// 0 if the watch works, or else why it does not. The agent knows which Xid was the last.
  const Reading& State() const { return state_; }

  /// Never waits.
  std::vector<Xid> Take();

 private:
  const NvmlLibrary& nvml_;
  EventSet events_ = nullptr;
  Reading state_ = 0;
};

}  // namespace gpuward::probe::nvidia
