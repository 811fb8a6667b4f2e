// Every call that can enter a DRM driver, and so can hang or wake a GPU. Any thread may use these
// functions.
#pragma once

#include <cstdint>
#include <expected>
#include <string>

#include "base/system/file.h"
#include "probe/measure.h"

namespace gpuward::probe::drm {

/// The result of a system call. The error is an errno.
template <typename T = void>
using SystemResult = std::expected<T, int>;

/// Redirects these calls to a library that simulates the kernel. Call it before any other function
/// here.
Result<> UseStandIn(const std::string& library);

/// Reads a file that is needed in every round. A file in sysfs or /proc is kept open for a while,
/// because opening the file costs several times as much as reading it.
SystemResult<std::string> Poll(const std::string& path);

/// Returns a file's text, without the padding and the newline around it.
SystemResult<std::string> ReadText(const std::string& path);

/// Reads a file with one `read` call. Use it for a debugfs file whose read performs an action,
/// because such a file cannot be read at an offset.
SystemResult<std::string> ReadOnce(const std::string& path);

/// Writes the text as one line, with one `write` call.
SystemResult<> WriteText(const std::string& path, std::string_view text);

/// Polls a file that holds one integer. A 32-bit or 64-bit value with all bits set is "not
/// supported".
Reading ReadNumber(const std::string& path, UnitScale unit = {});

SystemResult<Fd> OpenNode(const std::string& path);
SystemResult<> Ioctl(const Fd& node, unsigned long request, void* argument);

SystemResult<Fd> OpenCounter(std::uint32_t pmu, std::uint64_t event, int cpu);
SystemResult<std::uint64_t> ReadCounter(const Fd& counter);

/// Maps an errno to the reason for a missing reading. amdgpu returns EPERM and EBUSY during a
/// reset, so both count as errors.
Missing MissingFor(int error);
inline Reading AbsentFor(int error) { return Absent(MissingFor(error)); }

}  // namespace gpuward::probe::drm
