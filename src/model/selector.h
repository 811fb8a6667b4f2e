// The ways to name GPUs, the same in config files, flags and queries.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/gpu.h"

namespace gpuward {

inline constexpr int kLargestIndex = 1023;

struct Selector {
  enum class By { kAll, kVisible, kIndex, kVendor, kUuid, kPciAddress, kPciId, kName };

  /// Whether it names GPUs by a number, which a reordering could move to another card.
  bool IsPositional() const { return by == By::kIndex; }
  /// AMD's end like "-cpx3" or "-xcp3", and no GPU's UUID has an x.
  bool NamesPartition() const {
    return by == By::kUuid &&
           (value.starts_with("mig-") || value.contains("px") || value.contains("-xcp"));
  }

  By by = By::kAll;
  std::string text = {};              ///< As written.
  std::string value = {};             ///< The UUID, address, ID or glob, in lower case.
  std::optional<Vendor> vendor = {};  ///< With `kIndex`, the numbers count this vendor's GPUs only.
  int first = 0;
  int last = 0;

  bool operator==(const Selector&) const = default;
};

inline constexpr std::string_view kSelectorForms =
    "write an index (2, 0-3), nvidia:1, intel:*, a UUID, a PCI address (0000:1a:00.0), a PCI ID "
    "(10de:2330), name:GLOB or all";

/// One or more selectors with commas between. The error says what is wrong with which.
Result<std::vector<Selector>> ParseSelectors(std::string_view text);

/// `visible` matches nothing here: only the caller can resolve it. A UUID may be cut short after
/// its first eight digits.
bool Matches(const Selector& selector, const Gpu& gpu);
bool MatchesUuid(const Selector& selector, std::string_view uuid);

/// The error names the first selector that matches no GPU and no partition.
Result<> CheckEachMatches(std::span<const Selector> selectors, std::span<const Gpu> gpus);

/// The GPUs that the selectors name. One named only through partitions is narrowed to those.
std::vector<Gpu> Narrow(std::vector<Gpu> gpus, std::span<const Selector> selectors);

/// "0000:1a:00.0" from any usual spelling: either case, and a domain of up to 8 digits or none.
std::optional<std::string> CanonicalPciAddress(std::string_view text);

/// Shell-style matching that ignores case.
bool GlobMatches(const std::string& glob, const std::string& text);

}  // namespace gpuward
