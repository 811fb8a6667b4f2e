// Keeps a record of each card that is in the node or has been in it, and decides when a record is
// saved and when the fleet's server gets it. A change of place, firmware or faults goes at once.
// Wear and the time of the last sighting go rarely, because a fleet has so many cards. The tracker
// does no I/O, reads no clock, and is used by one thread.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/card.h"
#include "model/node.h"

namespace gpuward::agent {

/// A record that is to be saved.
struct CardChange {
  CardRecord record;
  bool is_for_server = false;
};

/// What the database knows about cards.
struct StoredCards {
  std::vector<CardRecord> records = {};  ///< The oldest comes first.
  /// When the history shows each UUID in use. It is filled only if there are no records yet.
  std::map<std::string, std::vector<CardStay>> earlier_stays = {};
};

class CardTracker {
 public:
  explicit CardTracker(StoredCards stored);

  /// Brings the records up to date. `elsewhere` has the server's word on each UUID. Returns whether
  /// a change is waiting that the server should get.
  bool Update(const Node& node, const NodeHealthRecord& health,
              const std::map<std::string, CardFaults>& elsewhere);

  /// Makes every present card's record due, for when the agent stops.
  void SaveAllSoon();

  std::vector<CardChange> TakeChanges() { return std::exchange(changes_, {}); }

 private:
  struct TrackedCard {
    CardRecord record;
    bool is_staying = false;  // This agent has seen the card in every round of its last stay.
    bool has_unsent_wear = false;
    Health health = Health::kOk;
    // These two are times since boot.
    std::chrono::nanoseconds saved_at{};
    std::chrono::nanoseconds sent_at{};
  };

  /// Returns null if there is nothing to record about the card.
  TrackedCard* FindOrAdd(const Node& node, const GpuHealthRecord& health, bool is_present);
  void UpdateCard(const Node& node, const GpuHealthRecord& health, const CardFaults& elsewhere);
  /// Records what a present card shows. Returns whether the server should hear of it at once.
  static bool Observe(const Node& node, const Gpu& gpu, TrackedCard& card);

  std::map<std::string, TrackedCard> cards_;  // The key is the UUID.
  std::map<std::string, std::vector<CardStay>> earlier_stays_;
  std::vector<CardChange> changes_;
};

}  // namespace gpuward::agent
