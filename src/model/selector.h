// Selectors name GPUs by index, UUID, PCI address and so on. Config files, flags and HTTP queries
// all use the same syntax.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/gpu.h"

namespace gpuward {

inline constexpr int kMaxGpuIndex = 1023;

/// One parsed selector, such as "0-3", "nvidia:1" or "name:*H100*".
struct Selector {
  /// What the selector matches on. `kVisible` means the GPUs that the calling process can use.
  enum class By { kAll, kVisible, kIndex, kVendor, kUuid, kPciAddress, kPciId, kName };

  /// Whether the selector uses an index, which can refer to another card after GPUs are renumbered.
  bool IsPositional() const { return by == By::kIndex; }
  /// Whether the selector is a partition's UUID. A MIG instance's UUID starts with "mig-". An AMD
  /// partition's UUID has a suffix such as "-cpx3" or "-xcp3". Searching for "px" finds the suffix
  /// of every partition mode, and cannot match the hexadecimal digits of a whole GPU's UUID.
  bool NamesPartition() const {
    return by == By::kUuid &&
           (value.starts_with("mig-") || value.contains("px") || value.contains("-xcp"));
  }

  By by = By::kAll;
  std::string text = {};              ///< The selector as the user wrote it.
  std::string value = {};             ///< The UUID, address, ID or glob, in lower case.
  std::optional<Vendor> vendor = {};  ///< With `kIndex`, the numbers count this vendor's GPUs only.
  // With `kIndex`, these are the two ends of the range. Both are included.
  int first = 0;
  int last = 0;

  bool operator==(const Selector&) const = default;
};

/// The hint that follows an error about a malformed selector.
inline constexpr std::string_view kSelectorForms =
    "write an index (2, 0-3), nvidia:1, intel:*, a UUID, a PCI address (0000:1a:00.0), a PCI ID "
    "(10de:2330), name:GLOB or all";

/// Parses one or more selectors, separated by commas. An error quotes the selector that is wrong.
Result<std::vector<Selector>> ParseSelectors(std::string_view text);

/// Whether the selector names this GPU. A selector may abbreviate a UUID to its first eight digits
/// or more. The selector `visible` never matches, so the caller must first replace it with UUIDs.
bool Matches(const Selector& selector, const Gpu& gpu);
/// Whether the selector is this UUID, or an abbreviation of it. Case is ignored.
bool MatchesUuid(const Selector& selector, std::string_view uuid);

/// Checks that each selector matches a GPU or a partition. The error names the first selector that
/// does not.
Result<> CheckEachMatches(std::span<const Selector> selectors, std::span<const Gpu> gpus);

/// Returns the GPUs that the selectors name. If the selectors name only some partitions of a GPU,
/// the returned GPU has only those partitions and their processes.
std::vector<Gpu> SelectGpus(std::vector<Gpu> gpus, std::span<const Selector> selectors);

/// Converts a PCI address to the form "0000:1a:00.0". The input may be in upper or lower case, and
/// its domain may have up to 8 digits or be left out.
std::optional<std::string> CanonicalPciAddress(std::string_view text);

/// Matches a shell-style pattern, ignoring case.
bool GlobMatches(const std::string& glob, const std::string& text);

}  // namespace gpuward
