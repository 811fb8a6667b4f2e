#include "server/records/usage_records.h"

#include <unordered_map>

#include "wire/records/shared_records.h"

namespace gpuward::server {
namespace {

using store::SqlRow;
using store::SqlValue;

// The hosts' clocks may differ by up to a year.
constexpr Day kMaxDaysAhead = 366;
// For more logs than this, reading a whole day is faster than looking each log up.
constexpr std::size_t kMaxLogsToLookUp = 500;

// Both tables have these columns, which `EntryIn` reads.
#define GPUWARD_USAGE_COLUMNS                                                                 \
  "kind, user_name, account, namespace, model, gpu, covered, idle, utilization_known, busy, " \
  "sm_known, sm_active, energy"
constexpr int kFirstAmountColumn = 5;
constexpr int kLogColumn = kFirstAmountColumn + kUsageAmounts.size();

UsageReportBuilder::Entry EntryIn(const SqlRow& row, Day day, std::string_view node) {
  UsageReportBuilder::Entry entry{day,
                                  node,
                                  static_cast<UsageKind>(row.Integer(0)),
                                  row.Bytes(1),
                                  row.Bytes(2),
                                  row.Bytes(3),
                                  row.Bytes(4),
                                  {}};
  for (int column = kFirstAmountColumn; std::int64_t& amount : entry.amounts)
    amount = row.Integer(column++);
  return entry;
}

/// Returns `values`, followed by those of `GPUWARD_USAGE_COLUMNS`.
std::vector<SqlValue> WithUsageColumns(std::vector<SqlValue> values, const UsageOwner& owner,
                                       const ExactAmounts& amounts) {
  values.insert(values.end(), {std::to_underlying(owner.kind), IndexedText(owner.user),
                               IndexedText(owner.account), IndexedText(owner.pod_namespace),
                               IndexedText(owner.model)});
  values.insert(values.end(), amounts.begin(), amounts.end());
  return values;
}

}  // namespace

Result<bool> UsageWriter::Store(std::int64_t log, std::string_view bytes) {
  const std::optional<DailyUsage> usage = wire::DecodeDailyUsage(bytes);
  const Day last_day = std::max(DayOf(transaction_.now) + kMaxDaysAhead,
                                DayOf(transaction_.latest_plausible_time) - 1);
  if (!usage || usage->day > last_day) return false;
  bool is_new = true;
  TRY(transaction_.sql.Run(
      "SELECT " GPUWARD_USAGE_COLUMNS " FROM node_usage WHERE day = ?1 AND log = ?2 AND id = ?3",
      {usage->day, log, usage->id}, [&](const SqlRow& row) {
        const UsageReportBuilder::Entry earlier = EntryIn(row, usage->day, "");
        AddToFleetSum(
            usage->day,
            {earlier.kind, kNoUid, std::string(earlier.user), std::string(earlier.account),
             std::string(earlier.pod_namespace), std::string(earlier.model)},
            earlier.amounts, -1);
        is_new = false;
      }));
  const ExactAmounts amounts = ToThousandths(usage->amounts);
  AddToFleetSum(usage->day, usage->owner, amounts, 1);
  TRY(transaction_.sql.RunWithList(
      is_new ? "INSERT INTO node_usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, "
               "?13, ?14, ?15, ?16)"
             : "UPDATE node_usage SET (" GPUWARD_USAGE_COLUMNS
               ") = (?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16) WHERE day = ?1 AND "
               "log = ?2 AND id = ?3",
      WithUsageColumns({usage->day, log, usage->id}, usage->owner, amounts), {}));
  if (is_new) transaction_.CountRows(1, 0);
  return true;
}

void UsageWriter::AddToFleetSum(Day day, UsageOwner owner, const ExactAmounts& amounts,
                                std::int64_t sign) {
  owner.uid = kNoUid;
  ExactAmounts& change = changes_[{day, std::move(owner)}];
  for (std::size_t i = 0; i < change.size(); ++i) change[i] += sign * amounts[i];
}

Result<> UsageWriter::UpdateFleetSums() {
  for (const auto& [key, change] : changes_) {
    if (change == ExactAmounts()) continue;
    TRY(transaction_.sql.RunWithList(
        "INSERT INTO fleet_usage AS sums VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, "
        "?12, ?13, ?14) "
        "ON CONFLICT (day, kind, user_name, account, namespace, model) DO UPDATE SET "
        "gpu = sums.gpu + ?7, covered = sums.covered + ?8, idle = sums.idle + ?9, "
        "utilization_known = sums.utilization_known + ?10, busy = sums.busy + ?11, "
        "sm_known = sums.sm_known + ?12, sm_active = sums.sm_active + ?13, energy = sums.energy + "
        "?14",
        WithUsageColumns({key.first}, key.second, change), {}));
  }
  return {};
}

Result<std::optional<RecordedDays>> ReadRecordedDays(store::SqlConnection& sql) {
  std::optional<RecordedDays> days;
  TRY(sql.Run("SELECT day, (SELECT max(day) FROM node_usage) FROM node_usage ORDER BY day LIMIT 1",
              {}, [&](const SqlRow& row) { days = {row.Integer(0), row.Integer(1)}; }));
  return days;
}

Result<> DeleteUsageOfDay(RecordTransaction& transaction, Day day) {
  store::SqlConnection& sql = transaction.sql;
  transaction.CountRows(-TRY(sql.Integer("SELECT count(*) FROM node_usage WHERE day = ?1", {day})),
                        0);
  TRY(sql.Run("DELETE FROM node_usage WHERE day = ?1", {day}));
  return sql.Run("DELETE FROM fleet_usage WHERE day = ?1", {day});
}

// Each day is a statement of its own, which keeps both the statements and their results small.
Result<> AddStoredUsage(store::SqlConnection& sql, const UsageQuery& query,
                        std::span<const RecordLog> logs, bool is_whole_fleet,
                        UsageReportBuilder& builder) {
  const std::optional<RecordedDays> recorded = TRY(ReadRecordedDays(sql));
  if (!recorded) return {};
  std::unordered_map<std::int64_t, std::string_view> nodes_by_log;
  for (const RecordLog& log : logs) nodes_by_log[log.id] = log.node;

  for (Day day = std::max(query.first_day, recorded->first);
       day < query.end_day && day <= recorded->last; ++day) {
    const auto add_if_selected = [&](const SqlRow& row) {
      const auto node = nodes_by_log.find(row.Integer(kLogColumn));
      if (node != nodes_by_log.end()) builder.Add(EntryIn(row, day, node->second));
    };
    if (is_whole_fleet && !query.Has(UsageKey::kNode)) {
      TRY(sql.Run("SELECT " GPUWARD_USAGE_COLUMNS " FROM fleet_usage WHERE day = ?1", {day},
                  [&](const SqlRow& row) { builder.Add(EntryIn(row, day, "")); }));
    } else if (logs.size() > kMaxLogsToLookUp) {
      TRY(sql.Run("SELECT " GPUWARD_USAGE_COLUMNS ", log FROM node_usage WHERE day = ?1", {day},
                  add_if_selected));
    } else {
      for (const RecordLog& log : logs) {
        TRY(sql.Run("SELECT " GPUWARD_USAGE_COLUMNS
                    ", log FROM node_usage WHERE day = ?1 AND log = ?2",
                    {day, log.id}, add_if_selected));
      }
    }
    TRY(builder.CheckSize());
  }
  return {};
}

}  // namespace gpuward::server
