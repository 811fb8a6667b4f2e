// Decides which GPUs a filter admits. Indices can change at a reboot, so each index in a filter is
// pinned to the card that it first meant. A GPU is left out whenever the answer is in doubt.
// Nothing here does I/O.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "model/gpu.h"

namespace gpuward::config {

/// The card that an index in the filter stood for when it was first resolved.
struct IndexPin {
  std::string uuid;
  std::string pci_address;

  bool operator==(const IndexPin&) const = default;
};

/// The pins of all the indices in one filter.
struct IndexPins {
  std::string filter;  ///< The filter as text. Its pins are dropped if the filter changes.
  std::map<std::string, IndexPin> by_index;  ///< The key is an index such as "2" or "nvidia:2".
  /// The cards that have been seen. None of them counts as the replacement of a pinned card, even
  /// if it appears in that card's slot.
  std::set<std::string> known_uuids;

  bool operator==(const IndexPins&) const = default;
};

/// Applies include and exclude rules to GPUs. Each `present` parameter lists all of the node's
/// GPUs. A GPU that has not been identified has an empty UUID. An entry that also has no index
/// stands for all the GPUs of a vendor whose driver has not counted them yet.
class DeviceFilter {
 public:
  DeviceFilter(FilterRules filter, IndexPins pins);

  /// Pins the indices that can now be resolved, and moves the pin of a card that was replaced.
  void Resolve(std::span<const Gpu> present);

  bool Admits(const Gpu& gpu, std::span<const Gpu> present) const;

  /// Whether the selector, which must be one of this filter's, selects the GPU. An index selects
  /// only the card that it is pinned to.
  bool Selects(const Selector& selector, const Gpu& gpu) const;
  /// Whether the selector selects the GPU, or might do so once more GPUs have been identified.
  bool MaySelect(const Selector& selector, const Gpu& gpu, std::span<const Gpu> present) const {
    return MatchOf(selector, gpu, present) != Match::kNo;
  }

  /// Returns a warning for each rule that matches nothing, followed by the `PinWarnings`.
  std::vector<std::string> Warnings(std::span<const Gpu> present) const;
  /// Returns a warning for each index that its card no longer has, or that cannot be resolved yet.
  std::vector<std::string> PinWarnings(std::span<const Gpu> present) const;

  bool HasUnpinnedIndex() const { return pins_.by_index.size() < indices_.size(); }
  const IndexPins& CurrentPins() const { return pins_; }

 private:
  enum class Match { kNo, kMaybe, kYes };

  Match MatchOf(const std::vector<SelectorRule>& rules, const Gpu& gpu,
                std::span<const Gpu> present) const;
  Match MatchOf(const Selector& selector, const Gpu& gpu, std::span<const Gpu> present) const;
  Match MatchOfIndex(const Selector& index, const Gpu& gpu, std::span<const Gpu> present) const;

  FilterRules filter_;
  std::vector<SelectorRule> indices_;  // Each index that the rules name, as a rule of its own.
  IndexPins pins_;
};

/// Whether the filter has anything to pin.
bool UsesIndices(const FilterRules& filter);

}  // namespace gpuward::config
