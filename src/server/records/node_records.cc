#include "server/records/node_records.h"

#include <algorithm>
#include <ranges>

#include "base/time/clock.h"
#include "usage/faults.h"
#include "wire/diag/messages.h"
#include "wire/records/records.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using store::Blob;
using store::SqlRow;
using wire::RecordKind;

constexpr std::size_t kEventsInPage = 1000;
constexpr std::int64_t kMaxEventsOfGpu = 10'000;
constexpr std::int64_t kDiagRunsInPage = 20;

/// The columns by which a record is found.
struct RecordIndex {
  std::int64_t number = 0;
  std::string name = {};
  WallTime time = {};
  std::string gpu = {};
};

std::optional<RecordIndex> IndexOf(RecordKind kind, std::string_view bytes) {
  switch (kind) {
    case RecordKind::kEvent:
      return wire::DecodeRecord<Event>(bytes).transform([](const Event& event) {
        return RecordIndex{.number = event.id, .time = event.reason.since, .gpu = event.uuid};
      });
    case RecordKind::kDiagRun:
      return wire::DecodeDiagReport(bytes).transform([](const DiagReport& report) {
        return RecordIndex{.number = Milliseconds(report.started_at),
                           .name = report.id,
                           .time = report.started_at};
      });
    case RecordKind::kGpuDay:
      return wire::DecodeRecord<wire::UsageReply>(bytes).transform([](const wire::UsageReply& day) {
        return RecordIndex{.number = DayOf(day.summary.start), .time = day.summary.start};
      });
    case RecordKind::kJob:
    case RecordKind::kDailyUsage:
    case RecordKind::kCard:
      break;
  }
  return std::nullopt;
}

bool IsSelected(const NodeRecordFilter& filter, const std::string& uuid) {
  return filter.uuids.empty() || std::ranges::count(filter.uuids, uuid) > 0;
}

}  // namespace

Result<bool> StoreNodeRecord(RecordTransaction& transaction, const std::string& node,
                             RecordKind kind, std::string_view bytes) {
  const std::optional<RecordIndex> index = IndexOf(kind, bytes);
  if (!index) return false;
  const int kind_number = std::to_underlying(kind);
  const std::int64_t earlier_bytes =
      TRY(transaction.sql.Integer("SELECT length(record) FROM node_records WHERE node = ?1 AND "
                                  "kind = ?2 AND number = ?3 AND name = ?4",
                                  {node, kind_number, index->number, IndexedText(index->name)}));
  // A time in the far future would keep the record from ever being deleted.
  const WallTime time = std::min(index->time, transaction.latest_plausible_time);
  TRY(
      transaction.sql.Run("INSERT INTO node_records VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON "
                          "CONFLICT (node, kind, number, name) "
                          "DO UPDATE SET time = excluded.time, record = excluded.record",
                          {node, kind_number, index->number, IndexedText(index->name),
                           Milliseconds(time), IndexedText(index->gpu), Blob{bytes}}));
  transaction.CountRows(earlier_bytes == 0 ? 1 : 0, std::ssize(bytes) - earlier_bytes);
  return true;
}

Result<std::int64_t> DeleteNodeRecords(RecordTransaction& transaction, RecordKind kind,
                                       std::int64_t before_ms, std::int64_t limit) {
  std::int64_t count = 0;
  TRY(
      transaction.sql.Run("DELETE FROM node_records WHERE (node, kind, number, name) IN (SELECT "
                          "node, kind, number, name "
                          "FROM node_records WHERE kind = ?1 AND time < ?2 ORDER BY time LIMIT ?3) "
                          "RETURNING length(record)",
                          {std::to_underlying(kind), before_ms, limit}, [&](const SqlRow& row) {
                            ++count;
                            transaction.CountRows(-1, -row.Integer(0));
                          }));
  return count;
}

Result<std::vector<Event>> ReadEvents(store::SqlConnection& sql, const NodeRecordFilter& filter,
                                      std::optional<std::int64_t> after, std::size_t limit) {
  std::vector<Event> events;
  std::int64_t reached = after.value_or(INT64_MAX);
  for (std::size_t rows = kEventsInPage; rows == kEventsInPage && events.size() < limit;) {
    rows = 0;
    TRY(sql.Run(
        after ? "SELECT number, record FROM node_records WHERE node = ?1 AND kind = ?2 AND number "
                "> ?3 ORDER BY number LIMIT ?4"
              : "SELECT number, record FROM node_records WHERE node = ?1 AND kind = ?2 AND number "
                "< ?3 ORDER BY number DESC LIMIT ?4",
        {filter.node, std::to_underlying(RecordKind::kEvent), reached, std::int64_t{kEventsInPage}},
        [&](const SqlRow& row) {
          ++rows;
          reached = row.Integer(0);
          std::optional<Event> event = wire::DecodeRecord<Event>(row.Bytes(1));
          if (event && events.size() < limit && IsSelected(filter, event->uuid) &&
              event->reason.since >= filter.from && event->reason.since <= filter.to)
            events.push_back(*std::move(event));
        }));
  }
  if (!after) std::ranges::reverse(events);
  return events;
}

Result<std::vector<Event>> ReadEventsOfGpu(store::SqlConnection& sql,
                                           const NodeRecordFilter& filter) {
  std::vector<Event> events;
  TRY(sql.Run(
      "SELECT record FROM node_records WHERE gpu = ?1 AND kind = ?2 AND time >= ?3 AND time < ?4 "
      "AND node = ?5 ORDER BY time DESC LIMIT ?6",
      {IndexedText(filter.uuids.at(0)), std::to_underlying(RecordKind::kEvent),
       Milliseconds(filter.from), Milliseconds(filter.to), filter.node, kMaxEventsOfGpu},
      [&](const SqlRow& row) {
        if (auto event = wire::DecodeRecord<Event>(row.Bytes(0)))
          events.push_back(*std::move(event));
      }));
  return events;
}

// A run's `number` is its start. Several runs can start in the same millisecond.
Result<> ForEachDiagRun(store::SqlConnection& sql, const NodeRecordFilter& filter,
                        const std::function<bool(DiagReport)>& each) {
  std::int64_t reached = Milliseconds(filter.to) + 1;
  std::string reached_id;
  bool wants_more = true;
  for (std::int64_t rows = kDiagRunsInPage; rows == kDiagRunsInPage && wants_more;) {
    rows = 0;
    const std::string before_id = reached_id;
    TRY(sql.Run(
        "SELECT number, name, record FROM node_records WHERE node = ?1 AND kind = ?2 AND number >= "
        "?3 AND (number, name) < (?4, ?5) ORDER BY number DESC, name DESC LIMIT ?6",
        {filter.node, std::to_underlying(RecordKind::kDiagRun), Milliseconds(filter.from), reached,
         Blob{before_id}, kDiagRunsInPage},
        [&](const SqlRow& row) {
          ++rows;
          reached = row.Integer(0);
          reached_id = row.Bytes(1);
          std::optional<DiagReport> run = wire::DecodeDiagReport(row.Bytes(2));
          if (!run || !wants_more) return;
          run->node = filter.node;
          std::erase_if(run->devices, [&](const DeviceDiagnosis& device) {
            return !IsSelected(filter, device.gpu_uuid);
          });
          if (!run->devices.empty()) wants_more = each(*std::move(run));
        }));
  }
  return {};
}

Result<std::optional<DiagReport>> FindDiagRun(store::SqlConnection& sql, const std::string& node,
                                              const std::string& id) {
  std::optional<DiagReport> run;
  TRY(sql.Run("SELECT record FROM node_records WHERE node = ?1 AND kind = ?2 AND name = ?3",
              {node, std::to_underlying(RecordKind::kDiagRun), Blob{id}},
              [&](const SqlRow& row) { run = wire::DecodeDiagReport(row.Bytes(0)); }));
  return run;
}

Result<UsageSummary> ReadGpuDays(store::SqlConnection& sql, const NodeRecordFilter& filter) {
  UsageSummary summary;
  Usage all;
  TRY(sql.Run(
      "SELECT record FROM node_records WHERE node = ?1 AND kind = ?2 AND number BETWEEN ?3 AND ?4",
      {filter.node, std::to_underlying(RecordKind::kGpuDay), DayOf(filter.from),
       DayOf(filter.to - 1ns)},
      [&](const SqlRow& row) {
        const auto day =
            wire::DecodeRecord<wire::UsageReply>(row.Bytes(0)).value_or(wire::UsageReply());
        for (const UsageAccount& account : day.summary.accounts) {
          if (!IsSelected(filter, account.gpu_uuid)) continue;
          OpenAccount(summary, {.gpu_uuid = account.gpu_uuid}).usage.Add(account.usage);
          all.Add(account.usage);
        }
      }));
  summary.start = all.IsEmpty() ? filter.from : std::min(filter.from, all.first);
  summary.end = std::max(filter.to, all.last);
  summary.seconds = Seconds(summary.end - summary.start);
  const NodeRecordFilter widened{filter.node, summary.start, summary.end, filter.uuids};
  for (std::int64_t after = 0;;) {
    const std::vector<Event> events = TRY(ReadEvents(sql, widened, after, kEventsInPage));
    if (events.empty()) return summary;
    for (const Event& event : events) AddFault(summary, event);
    after = events.back().id;
  }
}

}  // namespace gpuward::server
