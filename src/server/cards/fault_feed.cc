#include "server/cards/fault_feed.h"

#include <algorithm>
#include <ranges>

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollPeriod = 500ms;
constexpr auto kPeriodWithBacklog = 50ms;
constexpr std::int64_t kMaxChangedAtOnce = 32;
constexpr std::int64_t kMaxRevisitedAtOnce = 8;

struct FaultyCards {
  std::vector<FaultyUuid> changed = {};
  std::vector<FaultyUuid> revisited = {};
  std::map<std::string, std::vector<NodeCardRecord>> records = {};  // The key is the UUID.
};

Result<FaultyCards> ReadFaultyCards(store::SqlConnection& sql, std::int64_t last_change,
                                    std::int64_t last_revisited) {
  FaultyCards cards{TRY(ReadFaultyUuids(sql, last_change, kMaxChangedAtOnce)),
                    TRY(ReadFaultyUuids(sql, last_revisited, kMaxRevisitedAtOnce))};
  for (const std::vector<FaultyUuid>* uuids : {&cards.changed, &cards.revisited}) {
    for (const auto& [uuid, change] : *uuids) {
      if (!cards.records.contains(uuid)) cards.records[uuid] = TRY(ReadCardRecords(sql, uuid));
    }
  }
  return cards;
}

}  // namespace

CardFaultFeed::CardFaultFeed(net::EventLoop& loop, RecordService& records, NodeRegistry& registry,
                             NodeConnections& connections)
    : records_(records),
      registry_(registry),
      connections_(connections),
      timer_(loop, [this] { Poll(); }) {
  timer_.After(kPollPeriod);
}

net::Coroutine CardFaultFeed::Poll() {
  Result<FaultyCards> cards = co_await records_.Lookup(
      [changed = last_change_, revisited = last_revisited_](store::SqlConnection& sql) {
        return ReadFaultyCards(sql, changed, revisited);
      });
  const bool has_backlog = cards && std::ssize(cards->changed) == kMaxChangedAtOnce;
  timer_.After(has_backlog ? kPeriodWithBacklog : kPollPeriod);
  if (cards) {
    if (!cards->changed.empty()) last_change_ = cards->changed.back().change;
    const bool has_more = std::ssize(cards->revisited) == kMaxRevisitedAtOnce;
    last_revisited_ = has_more ? cards->revisited.back().change : 0;
    for (auto& [uuid, records] : cards->records) Judge(uuid, std::move(records));
  } else {
    // A database that has crashed may have lost its last changes, and use their numbers again.
    last_change_ = 0;
  }
  for (const auto& by_node : answers_ | std::views::values) {
    for (const auto& [node, faults] : by_node) connections_.TellCardFaults(node, faults);
  }
}

void CardFaultFeed::Judge(const std::string& uuid, std::vector<NodeCardRecord> records) {
  answers_.erase(uuid);
  if (records.size() < 2) return;
  const WallTime now = std::chrono::system_clock::now();
  AddLatestSightings(records, registry_.All(), registry_.Replicas(), now);
  for (const CardHistory& card : SeparateCards(std::move(records))) {
    for (const NodeCardRecord& own : card) {
      // Even an empty answer is sent, because it takes back an earlier one.
      if (own.record.is_present) answers_[uuid][own.node] = FaultsElsewhere(card, own, now);
    }
  }
}

}  // namespace gpuward::server
