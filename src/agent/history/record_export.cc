#include "agent/history/record_export.h"

#include "agent/history/card_table.h"
#include "agent/history/kernel_quote.h"
#include "agent/history/schema.h"
#include "base/log.h"
#include "control/event_text.h"
#include "usage/meter.h"
#include "wire/records/records.h"

namespace gpuward::agent {
namespace {

using store::SqlRow;
using wire::RecordKind;
using Exported = std::optional<std::string>;

// This leaves room in a message for the records that come before the record.
constexpr std::size_t kMaxRecordBytes = wire::kMaxFleetMessageBytes * 3 / 4;

/// A server never shows processes. An event's detail can name a process, or the user who cleared a
/// finding.
Event WithoutProcess(Event event) {
  event.process.reset();
  event.job_uid.reset();
  event.detail = AnonymousDetailOf(event);
  return event;
}

Exported ExportJob(std::string_view bytes, bool with_user_names) {
  std::optional<Job> job = wire::DecodeRecord<Job>(bytes);
  if (!job) return std::nullopt;
  if (!with_user_names) {
    job->uid = kNoUid;
    job->user.clear();
    job->name.clear();
  }
  for (Event& fault : job->summary.faults) fault = WithoutProcess(std::move(fault));
  for (Process& leftover : job->leftovers) leftover = {.pid = leftover.pid};
  job->devices.clear();  // The accounts name the same devices.
  if (std::string whole = wire::Encode(*job); whole.size() <= kMaxRecordBytes) return whole;
  for (UsageAccount& account : job->summary.accounts) account.timeline = {};
  return wire::Encode(*job);
}

Exported ExportUsage(std::string_view bytes, bool with_user_names) {
  std::optional<DailyUsage> usage = wire::DecodeDailyUsage(bytes);
  if (!usage) return std::nullopt;
  usage->owner.uid = kNoUid;
  if (!with_user_names) usage->owner.user.clear();
  return wire::Encode(*usage);
}

Exported ExportEvent(std::string_view bytes) {
  return wire::DecodeRecord<Event>(bytes).transform([](const Event& event) {
    Event exported = WithoutProcess(event);
    // A vendor asks for the kernel's line when a card is returned.
    if (event.kind != EventKind::kCleared) exported.detail = KernelQuoteOf(event);
    return wire::Encode(exported);
  });
}

Result<Exported> ExportGpuDay(store::SqlConnection& database, Day day) {
  UsageSummary summary{.start = StartOf(day), .end = StartOf(day + 1)};
  TRY(database.Run(
      "SELECT gpu, record FROM summaries WHERE seconds = 86400 AND start = ? AND part = ''",
      {UnixSeconds(summary.start)}, [&](const SqlRow& row) {
        if (const auto usage = wire::DecodeRecord<Usage>(row.Bytes(1)))
          OpenAccount(summary, {.gpu_uuid = std::string(row.Bytes(0))}).usage.Add(*usage);
      }));
  if (summary.accounts.empty()) return std::nullopt;
  return wire::Encode(wire::UsageReply{.summary = std::move(summary)});
}

Result<Exported> ReadAndExport(store::SqlConnection& database, const RecordKey& key,
                               bool with_user_names) {
  const auto select = [&](std::string_view sql, store::SqlValue id) -> Result<std::string> {
    std::string bytes;
    TRY(database.Run(sql, {id}, [&](const SqlRow& row) { bytes = row.Bytes(0); }));
    return bytes;
  };
  switch (key.kind) {
    case RecordKind::kJob:
      return ExportJob(TRY(select("SELECT record FROM jobs WHERE serial = ?", key.number)),
                       with_user_names);
    case RecordKind::kDailyUsage:
      return ExportUsage(TRY(select("SELECT record FROM daily_usage WHERE id = ?", key.number)),
                         with_user_names);
    case RecordKind::kEvent:
      return ExportEvent(TRY(select("SELECT record FROM events WHERE id = ?", key.number)));
    case RecordKind::kDiagRun:
      return TRY(select("SELECT record FROM diag_runs WHERE id = ?", key.name));
    case RecordKind::kGpuDay:
      return ExportGpuDay(database, key.number);
    case RecordKind::kCard:
      return ExportCard(database, key);
  }
  return std::nullopt;
}

}  // namespace

Result<Exported> ExportRecord(store::SqlConnection& database, const RecordKey& key,
                              bool with_user_names) {
  Exported record = TRY(ReadAndExport(database, key, with_user_names));
  if (!record || record->size() <= kMaxRecordBytes) return record;
  LogWarning("a record of {} bytes is too large to send to the fleet's server", record->size());
  return std::nullopt;
}

}  // namespace gpuward::agent
