// Makes the stand-in libraries hang or crash.
#pragma once

#include <chrono>
#include <csignal>
#include <thread>

#include "sim/state.h"

namespace gpuward::sim {

template <typename Condition>
void HangWhile(Condition hanging) {
  while (hanging()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

inline void Crash() {
  signal(SIGSEGV, SIG_DFL);
  raise(SIGSEGV);
}

/// Hangs or crashes if the fault calls for it, and otherwise returns immediately.
inline void HangOrCrash(const SimGpu& gpu, SimFault fault) {
  if (fault == SimFault::kCrash) Crash();
  if (fault == SimFault::kHang || fault == SimFault::kHangLocked ||
      fault == SimFault::kHangForever) {
    HangWhile([&] { return fault == SimFault::kHangForever || gpu.fault == fault; });
  }
}

}  // namespace gpuward::sim
