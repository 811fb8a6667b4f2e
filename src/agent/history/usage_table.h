// The daily usage in the agent's database. A job's use is booked in the transaction that saves the
// job, as the difference from the job's stored copy, so the two agree after any crash.
//
// These functions block on the disk. Call those that write in a transaction.
#pragma once

#include <functional>
#include <optional>

#include "agent/history/summary_builder.h"
#include "store/connection.h"
#include "usage/daily_usage.h"

namespace gpuward::agent {

/// Adds the bookings to the stored entries, and notes each entry in the change log.
Result<> AddDailyUsage(store::SqlConnection& database, const UsageBookings& bookings);

/// Books the jobs that a release without daily usage has stored. Only the first call does anything.
Result<> BookEarlierJobs(store::SqlConnection& database);

/// Makes later bookings go into new entries, and leaves the present entries as they are.
Result<> CloseDailyUsage(store::SqlConnection& database);

Result<> WriteBookedUntil(store::SqlConnection& database, const BookedUntil& booked_until);
Result<std::optional<BookedUntil>> ReadBookedUntil(store::SqlConnection& database);

}  // namespace gpuward::agent
