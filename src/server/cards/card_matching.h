// Decides which of the nodes' records are of the same card, and which of its faults each node
// should count. The results depend only on the records, and not on the order in which they came.
// These functions do no I/O and read no clock.
#pragma once

#include <span>
#include <vector>

#include "server/nodes/registry.h"
#include "server/records/card_records.h"

namespace gpuward::server {

/// The records of one card. The record that last heard of the card comes last.
using CardHistory = std::vector<NodeCardRecord>;

/// A node sends a card's record only every few hours while nothing changes. This adds to the stays
/// what the registry shows: a node's last report, or a connected node's time until `now`. It sets
/// `is_current`, and leaves `is_present` only in each node's newest record. The records must have
/// one UUID.
void AddLatestSightings(std::span<NodeCardRecord> records, const NodeRegistry::Entries& nodes,
                        const ReplicaLiveness& liveness, WallTime now);

/// Divides the records of one UUID among the cards that have had it. Records are of one card if
/// they agree in serial number and model. But each node has a card of its own if gpuward has made
/// up the UUID, or if two nodes have ever had the card at the same time.
std::vector<CardHistory> SeparateCards(std::vector<NodeCardRecord> records);

/// Returns what the other records of a card add to `own`, which is one of them: the faults that
/// `own` does not have yet, and the last new start that any record has.
CardFaults FaultsElsewhere(const CardHistory& card, const NodeCardRecord& own, WallTime now);

}  // namespace gpuward::server
