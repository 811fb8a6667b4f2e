// The system calls that can enter a DRM driver. The simulator's library exports a table of its own.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace gpuward::uapi {

/// Each gives -1 and sets errno if it fails.
struct Calls {
  int (*open)(const char* path, int flags);
  ssize_t (*pread)(int fd, void* buffer, size_t size, off_t offset);
  ssize_t (*read)(int fd, void* buffer, size_t size);
  ssize_t (*write)(int fd, const void* bytes, size_t size);
  int (*ioctl)(int fd, unsigned long request, void* argument);
  int (*open_counter)(std::uint32_t pmu, std::uint64_t event, int cpu);
  ssize_t (*read_counter)(int fd, std::uint64_t* count);
};

inline constexpr const char* kCallsSymbol = "gpuward_kernel_calls";

/// Under the root of a simulated tree. It holds the scenario's name.
inline constexpr const char* kSimulationFile = "/simulation";

}  // namespace gpuward::uapi
