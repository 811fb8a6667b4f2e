#include "server/cards/card_matching.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

namespace gpuward::server {
namespace {

// Each node that gets a card finds these again, because nothing mends them.
constexpr auto kPermanentFaults =
    NameList("memory_failed", "row_remap_failed", "sram_threshold", "memory_unrepairable");

bool ReportsAsPresent(const NodeSummary& summary, const CardRecord& record) {
  return std::ranges::any_of(summary.gpus, [&](const GpuSummary& gpu) {
    return gpu.identity.uuid == record.identity.uuid && IsPresent(gpu.index, gpu.health) &&
           (gpu.serial.empty() || gpu.serial == record.serial);
  });
}

/// A node that joins again under another name sends the same record under both names.
bool AreOfDifferentNodes(const NodeCardRecord& a, const NodeCardRecord& b) {
  return a.node != b.node && a.record.created_at != b.record.created_at;
}

bool WasInTwoNodesAtOnce(const CardHistory& card) {
  using StayOfRecord = std::pair<const CardStay*, const NodeCardRecord*>;
  std::vector<StayOfRecord> stays;
  for (const NodeCardRecord& each : card) {
    for (const CardStay& stay : each.record.stays) stays.emplace_back(&stay, &each);
  }
  std::ranges::sort(stays, {}, [](StayOfRecord each) { return each.first->first_seen; });
  const StayOfRecord* longest = nullptr;
  for (const StayOfRecord& next : stays) {
    if (longest && longest->first->Covers(next.first->first_seen) &&
        AreOfDifferentNodes(*longest->second, *next.second))
      return true;
    if (!longest || next.first->last_seen > longest->first->last_seen) longest = &next;
  }
  return false;
}

/// A node cannot read the serial number of a card that is lost when its agent starts.
void FillInSerials(std::span<NodeCardRecord> oldest_first) {
  std::map<std::string, std::string> last_on_node;
  for (auto& [node, record, is_current] : oldest_first) {
    std::string& last = last_on_node[node];
    if (record.serial.empty()) record.serial = last;
    last = record.serial;
  }
}

bool WasElsewhereAt(const CardHistory& card, const NodeCardRecord& here, WallTime time) {
  return std::ranges::any_of(card, [&](const NodeCardRecord& other) {
    return AreOfDifferentNodes(here, other) &&
           std::ranges::any_of(other.record.stays,
                               [&](const CardStay& stay) { return stay.Covers(time); });
  });
}

/// Whether an agent has begun to see the card after one of the times, and by the other.
bool CameUpBetween(const CardHistory& card, WallTime one, WallTime other) {
  const auto is_between = [&](const CardStay& stay) {
    return std::min(one, other) < stay.first_seen && stay.first_seen <= std::max(one, other);
  };
  return std::ranges::any_of(card, [&](const NodeCardRecord& each) {
    return std::ranges::any_of(each.record.stays, is_between);
  });
}

struct NodeFault {
  const std::string* node;
  FatalFault fault;
};

/// Compares the faults of two different records. A node that has lost its database finds a fault
/// again if the fault is still in the kernel log, or if the card has not come up since.
bool IsSameFault(const CardHistory& card, const NodeFault& a, const NodeFault& b) {
  if (a.fault == b.fault) return true;
  if (a.fault.code == b.fault.code && std::ranges::count(kPermanentFaults, a.fault.code) > 0)
    return true;
  return *a.node == *b.node && !CameUpBetween(card, a.fault.time, b.fault.time);
}

/// Adds the faults of `other` that are not among those `known` from other records.
void AddNewFaults(const CardHistory& card, const NodeCardRecord& other, WallTime now,
                  std::vector<NodeFault>& known) {
  std::vector<NodeFault> added;
  for (const FatalFault& fault : other.record.fatal_faults) {
    // A node has no say about a time at which the card was in another node.
    if (fault.time <= now && !WasElsewhereAt(card, other, fault.time))
      added.push_back({&other.node, fault});
  }
  // One known fault accounts for at most one of the record's: the nearest in time.
  for (const NodeFault& old : known) {
    auto same = added | std::views::filter(
                            [&](const NodeFault& each) { return IsSameFault(card, old, each); });
    const auto nearest = std::ranges::min_element(
        same, {}, [&](const NodeFault& each) { return abs(each.fault.time - old.fault.time); });
    if (nearest != same.end()) added.erase(nearest.base());
  }
  known.insert(known.end(), added.begin(), added.end());
}

/// Operators clear a whole node after they have taken a faulty card out. So a new start holds on
/// other nodes only if the card has been in the node that gave it since.
std::optional<WallTime> SharedNewStart(const CardRecord& record, WallTime now) {
  const bool holds = record.new_start_at <= now && !record.stays.empty() &&
                     record.new_start_at <= record.stays.back().last_seen;
  return holds ? record.new_start_at : std::nullopt;
}

}  // namespace

void AddLatestSightings(std::span<NodeCardRecord> records, const NodeRegistry::Entries& nodes,
                        const ReplicaLiveness& liveness, WallTime now) {
  std::map<std::string_view, WallTime> newest_of_node;
  for (const auto& [node, record, is_current] : records)
    newest_of_node[node] = std::max(newest_of_node[node], record.created_at);
  for (NodeCardRecord& each : records) {
    CardRecord& record = each.record;
    record.is_present = record.is_present && record.created_at == newest_of_node[each.node];
    const auto entry = nodes.find(each.node);
    if (!record.is_present || record.stays.empty() || entry == nodes.end()) continue;
    const NodeStatus& status = entry->second->status;
    if (!status.reported_at || !ReportsAsPresent(status.summary, record)) continue;
    each.is_current = status.connected && liveness.alive.contains(status.replica);
    // The card may have been in another node before this node's latest connection. The node's
    // report comes a moment before the record that says so.
    const CardStay last = record.stays.back();
    const WallTime from = each.is_current ? status.since : *status.reported_at;
    const WallTime to = each.is_current ? std::max(from, now) : from;
    if (from > last.last_seen) record.stays.push_back({last.pci_address, from, to});
    record.stays.back().last_seen = std::max(last.last_seen, to);
  }
}

std::vector<CardHistory> SeparateCards(std::vector<NodeCardRecord> records) {
  std::ranges::sort(records, {}, [](const NodeCardRecord& each) {
    return std::tuple<WallTime, WallTime, const std::string&>(LastHeardOf(each.record),
                                                              each.record.created_at, each.node);
  });
  FillInSerials(records);
  std::map<std::tuple<std::string, std::string, bool>, CardHistory> alike;
  for (NodeCardRecord& each : records) {
    CardHistory& card =
        alike[{each.record.serial, each.record.identity.pci_id, each.record.simulated}];
    card.push_back(std::move(each));
  }
  std::vector<CardHistory> cards;
  for (CardHistory& card : alike | std::views::values) {
    if (!IsMadeUpUuid(card.front().record.identity.uuid) && !WasInTwoNodesAtOnce(card)) {
      cards.push_back(std::move(card));
      continue;
    }
    std::map<std::string, CardHistory> by_node;
    for (NodeCardRecord& each : card) {
      CardHistory& of_node = by_node[each.node];
      of_node.push_back(std::move(each));
    }
    std::ranges::move(by_node | std::views::values, std::back_inserter(cards));
  }
  return cards;
}

CardFaults FaultsElsewhere(const CardHistory& card, const NodeCardRecord& own, WallTime now) {
  CardFaults elsewhere{own.record.identity.uuid};
  std::vector<NodeFault> known;
  known.reserve(own.record.fatal_faults.size());
  for (const FatalFault& fault : own.record.fatal_faults) known.push_back({&own.node, fault});
  // The slot may have had another card in an earlier record's time.
  const bool is_known_card = !IsMadeUpUuid(elsewhere.uuid);
  for (const NodeCardRecord& other : card | std::views::reverse) {
    if (&other != &own && !is_known_card) continue;
    elsewhere.new_start_at = std::max(elsewhere.new_start_at, SharedNewStart(other.record, now));
    if (&other != &own && known.size() < own.record.fatal_faults.size() + kMaxFatalFaults)
      AddNewFaults(card, other, now, known);
  }
  for (NodeFault& each : std::span(known).subspan(own.record.fatal_faults.size()))
    elsewhere.faults.push_back(std::move(each.fault));
  std::ranges::sort(elsewhere.faults, {}, &FatalFault::time);
  return elsewhere;
}

}  // namespace gpuward::server
