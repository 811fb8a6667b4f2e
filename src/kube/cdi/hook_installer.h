// Keeps a copy of gpuward-cdi-hook where the host's container runtime can run it. It is for one
// thread at a time.
#pragma once

#include <string>
#include <vector>

#include "base/system/file.h"

namespace gpuward::kube::cdi {

class HookInstaller {
 public:
  /// `directories` are the possible places for the copy. Each must have the same path in this
  /// program's container as on the host. `sysroot` is where this program sees the host's files.
  HookInstaller(std::string sysroot, std::vector<std::string> directories)
      : sysroot_(std::move(sysroot)), directories_(std::move(directories)) {}

  /// Returns the path of the copy, and writes the copy again if it has changed or is missing. The
  /// copy is in the first directory that is not mounted noexec.
  Result<std::string> Install();

 private:
  std::string sysroot_;
  std::vector<std::string> directories_;
  std::string path_;
  FileStamp stamp_;
};

}  // namespace gpuward::kube::cdi
