// Finds the files of NVIDIA's driver that a container needs. They are the same files that NVIDIA's
// container toolkit mounts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/nvidia_files.h"
#include "kube/offer/offer.h"

namespace gpuward::kube {

/// Where every container finds NVIDIA's libraries.
inline constexpr const char* kNvidiaLibraryDirectory = "/usr/lib64";

/// Returns the version in the names of the libraries, or an empty string if the names have none.
std::string_view LibraryVersionOf(const NvidiaInstall& install);

/// Lists the libraries, programs, loader configs and daemons' sockets that the host has. `sysroot`
/// is where this program sees the host's files.
std::vector<FileMapping> FindDriverMounts(const std::string& sysroot, const NvidiaInstall& install);

}  // namespace gpuward::kube
