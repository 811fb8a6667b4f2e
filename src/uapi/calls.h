// The system calls that can enter a DRM driver, as a table of function pointers. The probe calls
// the kernel through this table, so that the simulator's library can replace the kernel.
#pragma once

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/types.h>

#include <cstdint>

namespace gpuward::uapi {

/// Every function except `is_live` returns -1 and sets errno if it fails.
struct KernelCalls {
  int (*open)(const char* path, int flags);
  ssize_t (*pread)(int fd, void* buffer, size_t size, off_t offset);
  ssize_t (*read)(int fd, void* buffer, size_t size);
  ssize_t (*write)(int fd, const void* bytes, size_t size);
  int (*ioctl)(int fd, unsigned long request, void* argument);
  int (*open_counter)(std::uint32_t pmu, std::uint64_t event, int cpu);
  ssize_t (*read_counter)(int fd, std::uint64_t* count);
  /// Returns whether each read generates the file's text again, and fails once the file is gone. In
  /// contrast, an ordinary file that is replaced or removed keeps returning its old text.
  bool (*is_live)(int fd);
};

inline bool IsInSysfsOrProc(int fd) {
  struct statfs system{};
  return fstatfs(fd, &system) == 0 &&
         (system.f_type == SYSFS_MAGIC || system.f_type == PROC_SUPER_MAGIC);
}

/// The name under which the simulator's library exports its `KernelCalls`.
inline constexpr const char* kCallsSymbol = "gpuward_kernel_calls";

/// This file is under the root of a simulated tree, and holds the scenario's name.
inline constexpr const char* kSimulationFile = "/simulation";

}  // namespace gpuward::uapi
