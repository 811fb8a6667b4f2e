// Adds daily usage up into the report that `gpuward usage` prints. An agent and a server use the
// same builder, so their reports agree. It does no I/O.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "usage/daily_usage.h"
#include "usage/prices.h"

namespace gpuward {

/// What a report can be grouped by.
enum class UsageKey : std::uint8_t { kUser, kAccount, kNamespace, kModel, kNode, kDay };
constexpr auto EnumNamesOf(UsageKey) {
  return NameList("user", "account", "namespace", "model", "node", "day");
}

/// Asks for the days from `first_day` up to, but not including, `end_day`.
struct UsageQuery {
  bool Has(UsageKey key) const;
  /// Whether each row can say how much capacity was unused. Unused capacity has no owner.
  bool RowsHaveCapacity() const;

  Day first_day = 0;
  Day end_day = 0;
  std::vector<UsageKey> by = {};
};

/// One row of a report, or its total. A figure is empty if nothing was measured for it.
struct UsageRow {
  double GpuHours() const { return used.gpu_seconds / 3600; }
  std::optional<double> IdleGpuHours() const;
  std::optional<double> MeanUtilization() const;
  std::optional<double> MeanSmActivity() const;
  std::optional<double> Energy() const;
  std::optional<double> Coverage() const;

  std::vector<std::string> keys = {};  ///< A value for each key of the query, which may be empty.
  UsageAmounts used = {};
  /// It is empty if no prices are set, or if one of the row's models has no price.
  std::optional<double> cost = {};
  double free_gpu_seconds = 0;
  double out_of_service_gpu_seconds = 0;
  double unobserved_gpu_seconds = 0;
  double unused_energy_joules = 0;  ///< What the GPUs drew while nobody used them.
};

struct UsageReport {
  UsageQuery query = {};
  std::vector<UsageRow> rows = {};
  UsageRow total = {};
  bool has_prices = false;
  std::string currency = {};
  bool simulated = false;
  std::optional<Day> first_recorded_day = {};  ///< No earlier day has any records.
  /// The selected nodes whose latest use the server lacks, because they are not connected or their
  /// agents send no records.
  std::vector<std::string> incomplete_nodes = {};
  bool only_own = false;         ///< The node's privacy setting hides other users' use.
  std::string store_error = {};  ///< Why some records could not be stored or read.
};

/// Formats a day as "2026-12-25".
std::string FormatDay(Day day);

class UsageReportBuilder {
 public:
  static constexpr std::size_t kMaxRows = 100'000;

  /// A stored entry, whose texts need to be valid only during `Add`.
  struct Entry {
    Day day;
    std::string_view node;
    UsageKind kind;
    std::string_view user = {};
    std::string_view account = {};
    std::string_view pod_namespace = {};
    std::string_view model = {};
    ExactAmounts amounts = {};
  };

  UsageReportBuilder(UsageQuery query, Prices prices);

  void Add(const Entry& entry);

  /// Fails if the report would have more than `kMaxRows` rows. Check it early to save work.
  Result<> CheckSize() const;
  Result<UsageReport> Finish() &&;

 private:
  /// Adds the entry to a row whose amounts are still in thousandths.
  static void AddTo(UsageRow& row, const Entry& entry, std::optional<double> cost);
  std::optional<double> CostOf(const Entry& entry);
  std::string_view ValueOf(const Entry& entry, UsageKey key);
  UsageRow NewRow() const;

  UsageQuery query_;
  Prices prices_;
  std::map<std::string, std::optional<double>, std::less<>> prices_by_model_;
  std::map<Day, std::string> day_names_;
  std::string row_key_;
  std::unordered_map<std::string, UsageRow> rows_;
  UsageRow total_;
};

}  // namespace gpuward
