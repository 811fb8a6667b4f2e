// A GPU's Xid errors, from NVML's events.
#pragma once

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// Has an event set of its own, since a set may be used by one thread only.
class XidWatch {
 public:
  XidWatch(const Library& nvml, Device device);
  XidWatch(const XidWatch&) = delete;
  XidWatch& operator=(const XidWatch&) = delete;
  ~XidWatch();

  /// The last Xid since the watch began, or 0. Never waits.
  Reading Last();

 private:
  const Library& nvml_;
  EventSet events_ = nullptr;
  Reading last_ = 0;
};

}  // namespace gpuward::probe::nvidia
