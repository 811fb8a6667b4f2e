#include "agent/history/usage_table.h"

#include "agent/history/change_log.h"
#include "wire/records/records.h"

namespace gpuward::agent {
namespace {

using store::Blob;
using store::SqlRow;

/// Returns the value of the column `owner`. It leaves out the user's name, which may be learned
/// only after the user's first booking.
std::string KeyOf(const UsageOwner& owner) {
  return fmt::format("{} {} {}:{}{}:{}{}", std::to_underlying(owner.kind), owner.uid,
                     owner.account.size(), owner.account, owner.pod_namespace.size(),
                     owner.pod_namespace, owner.model);
}

Result<> AddToEntry(store::SqlConnection& database, Day day, const UsageOwner& owner,
                    const UsageAmounts& amounts) {
  const std::string key = KeyOf(owner);
  DailyUsage entry{0, day, owner};
  TRY(database.Run("SELECT id, record FROM daily_usage WHERE day = ? AND owner = ?",
                   {day, Blob{key}}, [&](const SqlRow& row) {
                     entry = wire::DecodeDailyUsage(row.Bytes(1)).value_or(entry);
                     entry.id = row.Integer(0);
                   }));
  if (entry.id == 0) {
    entry.id = TRY(database.Integer("INSERT INTO daily_usage VALUES (NULL, ?, ?, x'') RETURNING id",
                                    {day, Blob{key}}));
  }
  // A number stands in for the name until the name is known, and never replaces it.
  const std::string number = owner.uid == kNoUid ? "" : std::to_string(owner.uid);
  if (!owner.user.empty() && owner.user != number) entry.owner.user = owner.user;
  if (entry.owner.user.empty()) entry.owner.user = number;
  entry.amounts.Add(amounts);
  TRY(database.Run("UPDATE daily_usage SET record = ? WHERE id = ?",
                   {Blob{wire::Encode(entry)}, entry.id}));
  return NoteChange(database, {wire::RecordKind::kDailyUsage, entry.id});
}

}  // namespace

Result<> AddDailyUsage(store::SqlConnection& database, const UsageBookings& bookings) {
  for (const auto& [key, amounts] : bookings.All()) {
    if (amounts.gpu_seconds != 0 || amounts.covered_seconds != 0 || amounts.energy_joules != 0)
      TRY(AddToEntry(database, key.first, key.second, amounts));
  }
  return {};
}

Result<> BookEarlierJobs(store::SqlConnection& database) {
  if (TRY(database.Integer("SELECT has_earlier_jobs FROM usage_state")) != 0) return {};
  UsageBookings bookings;
  TRY(database.Run("SELECT record FROM jobs", {}, [&](const SqlRow& row) {
    if (const auto job = wire::DecodeRecord<Job>(row.Bytes(0))) bookings.AddProgress(nullptr, *job);
  }));
  TRY(AddDailyUsage(database, bookings));
  return database.Run("UPDATE usage_state SET has_earlier_jobs = 1");
}

Result<> CloseDailyUsage(store::SqlConnection& database) {
  return database.Run("UPDATE daily_usage SET owner = NULL");
}

Result<> WriteBookedUntil(store::SqlConnection& database, const BookedUntil& booked_until) {
  return database.Run("UPDATE usage_state SET boot_id = ?, since_boot_ns = ?, time_ns = ?",
                      {booked_until.boot_id, booked_until.since_boot.count(),
                       booked_until.time.time_since_epoch().count()});
}

Result<std::optional<BookedUntil>> ReadBookedUntil(store::SqlConnection& database) {
  using std::chrono::nanoseconds;
  std::optional<BookedUntil> booked_until;
  TRY(database.Run("SELECT boot_id, since_boot_ns, time_ns FROM usage_state WHERE time_ns > 0", {},
                   [&](const SqlRow& row) {
                     booked_until = {std::string(row.Bytes(0)), nanoseconds(row.Integer(1)),
                                     WallTime(nanoseconds(row.Integer(2)))};
                   }));
  return booked_until;
}

}  // namespace gpuward::agent
