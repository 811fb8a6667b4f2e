// How the stand-in libraries hang and crash.
#pragma once

#include <chrono>
#include <csignal>
#include <thread>

namespace gpuward::sim {

template <typename Condition>
void HangWhile(Condition hanging) {
  while (hanging()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

inline void Crash() {
  signal(SIGSEGV, SIG_DFL);
  raise(SIGSEGV);
}

}  // namespace gpuward::sim
