#include "server/cards/life_builder.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/text/strings.h"
#include "server/records/node_records.h"
#include "usage/faults.h"

namespace gpuward::server {
namespace {

constexpr std::size_t kMaxCardsInError = 5;
// These two limits apply once to the items that are fatal or have failed, and once to the others.
constexpr std::size_t kMaxEvents = 100;
constexpr std::size_t kMaxTests = 10;
constexpr std::size_t kMaxTestsSearched = 2000;

/// A card, and the periods in which its UUID has meant this card on each of its nodes.
struct FoundCard {
  CardHistory history;
  std::vector<NodeRecordFilter> periods;
};

WallTime FirstHeardOf(const CardRecord& record) {
  return record.stays.empty() ? record.created_at
                              : std::min(record.created_at, record.stays.front().first_seen);
}

/// A UUID that is made from a slot passes to the next card in that slot.
std::vector<NodeRecordFilter> PeriodsOf(const CardHistory& card, std::span<const CardHistory> all) {
  std::map<std::string, std::map<WallTime, bool>> is_own_from;
  for (const NodeCardRecord& each : card) is_own_from[each.node] = {};
  for (const CardHistory& other : all) {
    for (const auto& [node, record, is_current] : other) {
      if (is_own_from.contains(node)) is_own_from[node][FirstHeardOf(record)] = &other == &card;
    }
  }
  std::vector<NodeRecordFilter> periods;
  for (const auto& [node, starts] : is_own_from) {
    for (bool was_own = false; const auto& [start, is_own] : starts) {
      if (is_own && !was_own) {
        periods.push_back({.node = node,
                           .from = start == starts.begin()->first ? WallTime() : start,
                           .uuids = {card.back().record.identity.uuid}});
      }
      if (was_own && !is_own) periods.back().to = start;
      was_own = is_own;
    }
  }
  return periods;
}

Failure AmbiguousCard(const std::string& id, std::span<const FoundCard> cards) {
  std::vector<std::string> names;
  for (const FoundCard& card : cards.first(std::min(cards.size(), kMaxCardsInError))) {
    const auto& [node, record, is_current] = card.history.back();
    names.push_back(fmt::format("{}{} in {}", record.identity.uuid,
                                record.serial.empty() ? "" : " with the serial " + record.serial,
                                node));
  }
  return Fail(ErrorCode::kBadParameter,
              fmt::format("{} fits more than one card: {}{}", Quoted(id), Join(names, ", "),
                          cards.size() > kMaxCardsInError ? " and others" : ""),
              "give the card's whole UUID or its serial number, or name its node with --node");
}

Result<FoundCard> FindOneCard(store::SqlConnection& sql, const CardQuery& query) {
  const auto is_selected = [&](const std::string& node) {
    return !query.hosts || query.hosts->Covers(node);
  };
  std::map<std::string, std::string> node_of_uuid;
  for (const auto& [node, uuid] : TRY(FindCards(sql, query.id))) {
    if (is_selected(node)) node_of_uuid.emplace(uuid, node);
  }
  const std::string id = Lower(query.id);
  std::vector<FoundCard> found;
  for (const auto& [uuid, node] : node_of_uuid) {
    std::vector<NodeCardRecord> records = TRY(ReadCardRecords(sql, uuid, node));
    AddLatestSightings(records, query.nodes, query.liveness, query.now);
    const std::vector<CardHistory> cards = SeparateCards(std::move(records));
    const auto has_serial = [&](const CardHistory& card) {
      return Lower(card.back().record.serial) == id;
    };
    const bool is_by_serial = std::ranges::any_of(cards, has_serial);
    for (const CardHistory& card : cards) {
      if ((is_by_serial && !has_serial(card)) ||
          std::ranges::none_of(card, is_selected, &NodeCardRecord::node))
        continue;
      found.push_back({card, PeriodsOf(card, cards)});
      if (found.size() > kMaxCardsInError) return AmbiguousCard(query.id, found);
    }
  }
  if (found.size() > 1) return AmbiguousCard(query.id, found);
  if (!found.empty()) return std::move(found.front());
  return Fail(ErrorCode::kUnknownCard,
              fmt::format("no card{} has the UUID or the serial number {}",
                          query.hosts ? " of those nodes" : "", Quoted(query.id)),
              "a UUID needs at least its first eight digits; `gpuward nodes --json` lists the "
              "UUIDs and serial numbers of the nodes' cards");
}

std::vector<CardPlace> PlacesOf(const CardHistory& card) {
  std::vector<CardPlace> stays;
  std::set<std::string> nodes;
  for (const auto& [node, record, is_current] : card) {
    for (const CardStay& stay : record.stays) {
      nodes.insert(node);
      stays.push_back({node, stay.pci_address, stay.first_seen, stay.last_seen,
                       record.driver_version, is_current && &stay == &record.stays.back()});
    }
  }
  for (const auto& [node, record, is_current] : card) {
    if (nodes.insert(node).second) stays.push_back({node, record.identity.pci_address});
  }
  std::ranges::sort(stays, {}, &CardPlace::first_seen);
  std::vector<CardPlace> places;
  for (CardPlace& stay : stays) {
    if (!places.empty() && places.back().node == stay.node &&
        places.back().pci_address == stay.pci_address) {
      stay.first_seen = places.back().first_seen;
      stay.last_seen = std::max(stay.last_seen, places.back().last_seen);
      places.pop_back();
    }
    places.push_back(std::move(stay));
  }
  return places;
}

/// The faults count as they do on the node that last had the card.
void AddFatalFaults(const CardHistory& card, WallTime now, CardLife& life) {
  CardFaults all = FaultsElsewhere(card, card.back(), now);
  std::ranges::copy(card.back().record.fatal_faults, std::back_inserter(all.faults));
  const std::vector<FatalFault> counting = CountingFaults(all.faults, all.new_start_at);
  life.is_repeat_offender = MakesRepeatOffender(counting);
  life.new_start_at = all.new_start_at;
  std::set<std::pair<WallTime, std::string>> listed;
  for (const auto& [node, record, is_current] : card) {
    for (const FatalFault& fault : record.fatal_faults) {
      const bool counts = std::ranges::count(counting, fault) > 0 &&
                          (life.is_repeat_offender || now - fault.time <= kRepeatPeriod);
      if (listed.emplace(fault.time, fault.code).second)
        life.fatal_faults.push_back({node, fault, counts});
    }
  }
  std::ranges::sort(life.fatal_faults, {},
                    [](const CardFatalFault& each) { return each.fault.time; });
}

/// This leaves out the faults of applications, which are also the events that name jobs and pods.
bool PointsToHardware(const Event& event) {
  if (event.kind != EventKind::kRaised)
    return IsFault(event) && event.cause != FaultCause::kApplication;
  return event.cause == FaultCause::kHardware;
}

/// An Xid's event has only the end of the kernel's line, and the start is always the same.
std::string KernelLineOf(const Event& event, const std::string& node, const CardLife& life) {
  if (event.kind == EventKind::kKernel) return event.detail;
  if (event.kind != EventKind::kXid || !event.xid || event.detail.empty()) return {};
  std::string_view address;
  for (const CardPlace& place : life.places) {
    if (place.node == node && (address.empty() || place.first_seen <= event.reason.since))
      address = place.pci_address;
  }
  return fmt::format("NVRM: Xid (PCI:{}): {}, {}", address.substr(0, address.find('.')), *event.xid,
                     event.detail);
}

/// Sorts the items by time, and keeps the last `limit` that are grave and the last `limit` others.
/// Returns whether it has dropped any.
template <typename Item>
bool KeepLatest(std::vector<Item>& items, WallTime Item::* time, std::size_t limit, auto is_grave) {
  std::ranges::sort(items, {}, time);
  std::map<bool, std::size_t> counts;
  std::vector<Item> kept;
  for (Item& item : items | std::views::reverse) {
    if (++counts[is_grave(item)] <= limit) kept.push_back(std::move(item));
  }
  std::ranges::reverse(kept);
  items.swap(kept);
  return items.size() != kept.size();
}

Result<> AddEvents(store::SqlConnection& sql, const NodeRecordFilter& period, CardLife& life) {
  for (const Event& event : TRY(ReadEventsOfGpu(sql, period))) {
    if (!PointsToHardware(event)) continue;
    const HealthReason& reason = event.reason;
    life.events.push_back({period.node, reason.since, reason.code, reason.severity, reason.message,
                           KernelLineOf(event, period.node, life)});
  }
  const auto is_fatal = [](const CardEvent& event) { return event.severity >= Health::kFailed; };
  life.has_more_events |= KeepLatest(life.events, &CardEvent::time, kMaxEvents, is_fatal);
  return {};
}

/// A result can name the job or the pod that kept the test from running. The test `health` repeats
/// the GPU's findings, which can name them too.
void RemoveNames(TestResult& result) {
  for (const std::string_view words : {"claimed by ", "gave way to "}) {
    if (const std::size_t at = result.message.find(words); at != std::string::npos)
      result.message.replace(at + words.size(), std::string::npos, "other work");
  }
  if (result.test == DiagTest::kHealth && result.verdict != Verdict::kNotTested) {
    result.message = result.verdict == Verdict::kPass ? "no finding lowered the GPU's health"
                                                      : "the GPU had health findings";
    result.action.clear();
  }
}

Result<> AddTests(store::SqlConnection& sql, const NodeRecordFilter& period, CardLife& life) {
  const auto has_failed = [](const DiagReport& run) { return VerdictOf(run) == Verdict::kFail; };
  std::size_t searched = 0;
  return ForEachDiagRun(sql, period, [&](DiagReport run) {
    for (DeviceDiagnosis& device : run.devices) std::ranges::for_each(device.tests, RemoveNames);
    life.tests.push_back(std::move(run));
    KeepLatest(life.tests, &DiagReport::started_at, kMaxTests, has_failed);
    return ++searched < kMaxTestsSearched;
  });
}

}  // namespace

Result<CardLife> BuildCardLife(store::SqlConnection& sql, const CardQuery& query) {
  const FoundCard card = TRY(FindOneCard(sql, query));
  const CardRecord& last = card.history.back().record;
  CardLife life{.vendor = last.vendor,
                .identity = last.identity,
                .serial = last.serial,
                .simulated = last.simulated,
                .places = PlacesOf(card.history)};
  for (const auto& [node, record, is_current] : card.history) {
    if (!record.attributes.empty()) life.attributes = record.attributes;
    if (!record.wear.empty()) life.wear = record.wear;
  }
  AddFatalFaults(card.history, query.now, life);
  for (const NodeRecordFilter& period : card.periods) {
    TRY(AddEvents(sql, period, life));
    TRY(AddTests(sql, period, life));
  }
  return life;
}

}  // namespace gpuward::server
