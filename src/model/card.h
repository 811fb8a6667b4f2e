// What a node records about one card, and the rule that makes a card a repeat offender. The agent
// and the server share that rule. These are plain values, and the functions do no I/O.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/event.h"

namespace gpuward {

/// A card is a repeat offender once it has had this many faults within this period.
inline constexpr std::size_t kFaultsOfRepeatOffender = 3;
inline constexpr std::chrono::days kRepeatPeriod{30};

/// The limits on the lists of one `CardRecord`.
inline constexpr std::size_t kMaxFatalFaults = 50;
inline constexpr std::size_t kMaxCardStays = 32;

inline bool operator==(const CardFaults& a, const CardFaults& b) {
  return a.uuid == b.uuid && a.faults == b.faults && a.new_start_at == b.new_start_at;
}

/// A period in which an agent saw a card in one slot without a break.
struct CardStay {
  bool Covers(WallTime time) const { return first_seen <= time && time <= last_seen; }

  std::string pci_address = {};
  WallTime first_seen = {};
  WallTime last_seen = {};

  bool operator==(const CardStay&) const = default;
};

/// The last known value of a metric that shows a card's wear.
struct WearReading {
  std::string key = {};  ///< The metric's key in the catalogue.
  double value = 0;

  bool operator==(const WearReading&) const = default;
};

/// One card, as one database of one node knows it.
struct CardRecord {
  /// Tells the record apart from those that the node had before it lost its database, and from
  /// those of other cards that had the same UUID.
  WallTime created_at = {};
  Vendor vendor = {};
  Identity identity = {};
  std::string serial = {};
  std::vector<Attribute> attributes = {};  ///< The part number, and the firmware's versions.
  std::string driver_version = {};
  bool simulated = false;
  bool is_present = false;           ///< The last stay had not ended when this was written.
  std::vector<CardStay> stays = {};  ///< The oldest comes first.
  std::vector<WearReading> wear = {};
  std::vector<FatalFault> fatal_faults = {};  ///< Only those that this node has counted itself.
  std::optional<WallTime> new_start_at = {};  ///< Only one that was given on this node.
  /// What the server has last told the node about the card. It is never sent back.
  CardFaults elsewhere = {};

  bool operator==(const CardRecord&) const = default;
};

/// Whether gpuward has made the UUID from a PCI slot. Such a UUID is the same for that slot in
/// every node of the same make, so it says nothing about which card is there.
bool IsMadeUpUuid(std::string_view uuid);

/// Whether the GPU is known to be in its node. One that is lost or does not answer may have gone.
inline bool IsPresent(std::optional<int> index, Health health) {
  return index && health < Health::kUnresponsive;
}

/// Returns when the card was last seen or last failed, or the epoch if neither is known.
WallTime LastHeardOf(const CardRecord& record);

/// Returns the faults that count towards making a card a repeat offender, oldest first. They are
/// those after the new start, without those that were too old before the card became an offender.
/// The order of `faults` does not matter, and a fault that is listed twice counts once.
std::vector<FatalFault> CountingFaults(std::vector<FatalFault> faults,
                                       std::optional<WallTime> new_start_at);

inline bool MakesRepeatOffender(std::span<const FatalFault> counting_faults) {
  return counting_faults.size() >= kFaultsOfRepeatOffender;
}

}  // namespace gpuward
