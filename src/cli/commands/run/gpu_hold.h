// Holds devices for one command. A hold is an abstract socket, whose name the kernel gives to only
// one caller. A small keeper process has the sockets too, so that the hold lasts as long as the
// command even if `gpuward run` is killed. The command itself does not get them, because a daemon
// that it leaves behind would then hold the devices for ever.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward::cli {

class GpuHold {
 public:
  /// Holds all the devices that have these keys. If another caller has one, it holds none and
  /// returns nothing. Call it before starting any thread.
  static Result<std::optional<GpuHold>> Take(const std::vector<std::string>& devices);

  GpuHold(GpuHold&&) = default;
  GpuHold& operator=(GpuHold&&) = default;
  /// Frees the devices. Reap the command first.
  ~GpuHold();

  /// Makes the hold last as long as this process. Call it in the command, between fork and exec.
  void TieToThisProcess() const;

 private:
  GpuHold() = default;

  std::vector<Fd> sockets_;
  Fd keeper_;  // A socket to the keeper.
};

}  // namespace gpuward::cli
