// Every call that can enter a DRM driver, and so can hang or wake a GPU. Any thread may use it.
#pragma once

#include <cstdint>
#include <expected>
#include <string>

#include "base/system/file.h"
#include "probe/measure.h"

namespace gpuward::probe::drm {

/// The error is an errno.
template <typename T = void>
using SystemResult = std::expected<T, int>;

/// Sends all these calls to a library that stands in for the kernel. Call it before any other.
Result<> UseStandIn(const std::string& library);

/// For a file that is read round after round. One of sysfs or /proc is kept open for a while,
/// because finding and opening it costs several times as much as reading it.
SystemResult<std::string> Poll(const std::string& path);

/// Without the padding and the newline around it.
SystemResult<std::string> ReadText(const std::string& path);

/// For a file that acts when it is read. Those of debugfs cannot be read at an offset.
SystemResult<std::string> ReadOnce(const std::string& path);

/// As one line, in one write.
SystemResult<> WriteText(const std::string& path, std::string_view text);

/// Polls a file that holds one whole number. All ones, in 32 bits or 64, is "not supported".
Reading ReadNumber(const std::string& path, UnitScale unit = {});

SystemResult<Fd> OpenNode(const std::string& path);
SystemResult<> Ioctl(const Fd& node, unsigned long request, void* argument);

SystemResult<Fd> OpenCounter(std::uint32_t pmu, std::uint64_t event, int cpu);
SystemResult<std::uint64_t> ReadCounter(const Fd& counter);

/// amdgpu answers EPERM and EBUSY during a reset, so those are errors.
Missing MissingFor(int error);
inline Reading AbsentFor(int error) { return Absent(MissingFor(error)); }

}  // namespace gpuward::probe::drm
