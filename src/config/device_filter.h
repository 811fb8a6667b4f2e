// Decides which GPUs a filter lets through, by physical identity, and fails closed.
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
struct Pin {
  std::string uuid;
  std::string pci_address;

  bool operator==(const Pin&) const = default;
};

struct Pins {
  std::string filter;                   ///< Pins made for any other filter are void.
  std::map<std::string, Pin> by_index;  ///< By "2" or "nvidia:2".
  std::set<std::string> known_uuids;    ///< These are not replacements, wherever they turn up.

  bool operator==(const Pins&) const = default;
};

/// In the `present` lists, a GPU that has not been identified has an empty UUID. One that has no
/// index either stands for all of a vendor whose driver has not said how many there are.
class DeviceFilter {
 public:
  DeviceFilter(FilterRules filter, Pins pins);

  /// Pins the indices that can now be resolved, and moves the pin of a card that was replaced.
  void Resolve(std::span<const Gpu> present);

  bool Admits(const Gpu& gpu, std::span<const Gpu> present) const;

  /// For one of its own selectors. An index names only the card that it is pinned to.
  bool Names(const Selector& selector, const Gpu& gpu) const;
  /// Likewise, but also where that cannot be ruled out yet.
  bool MayName(const Selector& selector, const Gpu& gpu, std::span<const Gpu> present) const {
    return MatchOf(selector, gpu, present) != Match::kNo;
  }

  /// One for each rule that matches nothing, and then the `PinWarnings`.
  std::vector<std::string> Warnings(std::span<const Gpu> present) const;
  /// One for each index that has moved off its card, or is not known yet.
  std::vector<std::string> PinWarnings(std::span<const Gpu> present) const;

  bool HasUnpinnedIndex() const { return pins_.by_index.size() < indices_.size(); }
  const Pins& CurrentPins() const { return pins_; }

 private:
  enum class Match { kNo, kMaybe, kYes };

  Match MatchOf(const std::vector<SelectorRule>& rules, const Gpu& gpu,
                std::span<const Gpu> present) const;
  Match MatchOf(const Selector& selector, const Gpu& gpu, std::span<const Gpu> present) const;
  Match MatchOfIndex(const Selector& index, const Gpu& gpu, std::span<const Gpu> present) const;

  FilterRules filter_;
  std::vector<SelectorRule> indices_;  // The positional rules, one index each.
  Pins pins_;
};

/// Whether the filter has anything to pin.
bool UsesIndices(const FilterRules& filter);

}  // namespace gpuward::config
