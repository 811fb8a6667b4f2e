// Declares the few i915 and xe ioctls that gpuward uses, because Debian 12 has no header for xe.
// abi_test.cc checks the declarations against the kernel's headers.
#pragma once

#include <linux/ioctl.h>

#include <array>
#include <cstdint>

namespace gpuward::uapi {

/// i915 and xe use the same numbers for these enums.
enum class EngineClass : std::uint16_t { kRender, kCopy, kVideo, kVideoEnhance, kCompute };
enum class MemoryClass : std::uint16_t { kSystem, kDevice };

namespace i915 {

/// One question in a `Query`. `data` is the address of the buffer for the reply.
struct QueryItem {
  std::uint64_t id = 0;
  /// Pass 0 to ask for the length. The driver reports an error here, as a negated errno.
  std::int32_t length = 0;
  std::uint32_t flags = 0;
  std::uint64_t data = 0;
};

struct Query {
  std::uint32_t item_count = 0;
  std::uint32_t flags = 0;
  std::uint64_t items = 0;
};

/// The header that precedes the entries of a reply.
struct ListHead {
  std::uint32_t count = 0;
  std::array<std::uint32_t, 3> reserved{};
};

struct MemoryRegion {
  MemoryClass memory_class{};
  std::uint16_t instance = 0;
  std::uint32_t reserved = 0;
  std::uint64_t size = 0;
  std::uint64_t unallocated = 0;
  std::array<std::uint64_t, 8> rest{};
};

inline constexpr unsigned long kQuery = _IOWR('d', 0x79, Query);
/// gpuward uses this ioctl only because it fails with `EIO` on a wedged GPU, which is a GPU that
/// the driver has given up resetting.
inline constexpr unsigned long kThrottle = _IO('d', 0x58);
inline constexpr std::uint64_t kMemoryRegions = 4;

/// The positions of the fields in a perf event's number.
inline constexpr int kClassShift = 12;
inline constexpr int kInstanceShift = 4;

}  // namespace i915

namespace xe {

struct Query {
  std::uint64_t extensions = 0;
  std::uint32_t id = 0;
  std::uint32_t size = 0;  ///< Pass 0 to ask for the size.
  std::uint64_t data = 0;
  std::array<std::uint64_t, 2> reserved{};
};

struct ListHead {
  std::uint32_t count = 0;
  std::uint32_t pad = 0;
};

struct Engine {
  EngineClass engine_class{};
  std::uint16_t instance = 0;
  std::uint16_t gt = 0;
  std::uint16_t pad = 0;
  std::array<std::uint64_t, 3> reserved{};
};

struct MemoryRegion {
  MemoryClass memory_class{};
  std::uint16_t instance = 0;
  std::uint32_t smallest_page = 0;
  std::uint64_t size = 0;
  std::uint64_t used = 0;
  std::array<std::uint64_t, 8> rest{};
};

inline constexpr unsigned long kQuery = _IOWR('d', 0x40, Query);
inline constexpr std::uint32_t kEngines = 0;
inline constexpr std::uint32_t kMemoryRegions = 1;

/// The field positions and IDs of a perf event. No header has them: see the kernel's xe_pmu.c.
inline constexpr int kGtShift = 60;
inline constexpr int kFunctionShift = 44;
inline constexpr int kClassShift = 20;
inline constexpr int kInstanceShift = 12;
inline constexpr std::uint64_t kActiveTicks = 2;
inline constexpr std::uint64_t kTotalTicks = 3;

}  // namespace xe
}  // namespace gpuward::uapi
