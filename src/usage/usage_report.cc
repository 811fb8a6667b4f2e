#include "usage/usage_report.h"

#include <algorithm>
#include <cctype>

#include "base/text/strings.h"
#include "base/time/clock.h"

namespace gpuward {
namespace {

constexpr double kJoulesPerKilowattHour = 3.6e6;

std::optional<double> RatioOf(double part, double whole) {
  return whole > 0 ? std::optional(std::min(part / whole, 1.0)) : std::nullopt;
}

/// Whether `words` is in `name`, with no letter or digit next to it. So "l4" is not in "l40s".
bool HasWholeWords(std::string_view name, std::string_view words) {
  const auto is_in_word = [&](std::size_t position) {
    return position < name.size() && std::isalnum(static_cast<unsigned char>(name[position])) != 0;
  };
  for (std::size_t at = name.find(words); at != std::string_view::npos;
       at = name.find(words, at + 1)) {
    if ((at == 0 || !is_in_word(at - 1)) && !is_in_word(at + words.size())) return true;
  }
  return false;
}

std::optional<double> GpuHourPriceOf(const Prices& prices, std::string_view model) {
  if (prices.gpu_hour.empty()) return 0;
  const std::string name = Lower(model);
  const GpuHourPrice* best = nullptr;
  for (const GpuHourPrice& price : prices.gpu_hour) {
    const bool fits = price.model.empty() || HasWholeWords(name, price.model);
    if (fits && (!best || price.model.size() > best->model.size())) best = &price;
  }
  return best ? std::optional(best->price) : std::nullopt;
}

void ConvertFromThousandths(UsageRow& row) {
  for (const auto amount : kUsageAmounts) row.used.*amount /= 1000;
  for (double* amount : {&row.free_gpu_seconds, &row.out_of_service_gpu_seconds,
                         &row.unobserved_gpu_seconds, &row.unused_energy_joules})
    *amount /= 1000;
}

}  // namespace

bool UsageQuery::Has(UsageKey key) const { return std::ranges::count(by, key) > 0; }

bool UsageQuery::RowsHaveCapacity() const {
  return !Has(UsageKey::kUser) && !Has(UsageKey::kAccount) && !Has(UsageKey::kNamespace);
}

std::optional<double> UsageRow::IdleGpuHours() const {
  if (used.utilization_known_seconds == 0 && used.gpu_seconds > 0) return std::nullopt;
  return std::min(used.idle_seconds, used.gpu_seconds) / 3600;
}

std::optional<double> UsageRow::MeanUtilization() const {
  return RatioOf(used.busy_seconds, used.utilization_known_seconds);
}

std::optional<double> UsageRow::MeanSmActivity() const {
  return RatioOf(used.sm_active_seconds, used.sm_known_seconds);
}

// A GPU that is held always draws some power, so no energy at all means that it has no meter.
std::optional<double> UsageRow::Energy() const {
  if (used.energy_joules == 0 && used.gpu_seconds > 0) return std::nullopt;
  return used.energy_joules;
}

std::optional<double> UsageRow::Coverage() const {
  return RatioOf(used.covered_seconds, used.gpu_seconds);
}

std::string FormatDay(Day day) {
  const std::string time = FormatTime(StartOf(day));
  return time.substr(0, time.find('T'));
}

UsageReportBuilder::UsageReportBuilder(UsageQuery query, Prices prices)
    : query_(std::move(query)), prices_(std::move(prices)), total_(NewRow()) {}

UsageRow UsageReportBuilder::NewRow() const {
  return {.cost = prices_.AreSet() ? std::optional(0.0) : std::nullopt};
}

void UsageReportBuilder::Add(const Entry& entry) {
  if (entry.amounts == ExactAmounts()) return;
  const std::optional<double> cost = CostOf(entry);
  AddTo(total_, entry, cost);
  if ((entry.kind != UsageKind::kUsed && !query_.RowsHaveCapacity()) || rows_.size() > kMaxRows)
    return;
  row_key_.clear();
  for (const UsageKey key : query_.by) {
    const std::string_view value = ValueOf(entry, key);
    row_key_.append(std::to_string(value.size())).append(":").append(value);
  }
  auto row = rows_.find(row_key_);
  if (row == rows_.end()) {
    row = rows_.emplace(row_key_, NewRow()).first;
    for (const UsageKey key : query_.by) row->second.keys.emplace_back(ValueOf(entry, key));
  }
  AddTo(row->second, entry, cost);
}

void UsageReportBuilder::AddTo(UsageRow& row, const Entry& entry, std::optional<double> cost) {
  const auto gpu_time = static_cast<double>(entry.amounts[kGpuTimeIndex]);
  switch (entry.kind) {
    case UsageKind::kUsed:
      for (std::size_t i = 0; i < kUsageAmounts.size(); ++i)
        row.used.*kUsageAmounts[i] += static_cast<double>(entry.amounts[i]);
      row.cost = row.cost && cost ? std::optional(*row.cost + *cost) : std::nullopt;
      return;
    case UsageKind::kFree:
      row.free_gpu_seconds += gpu_time;
      break;
    case UsageKind::kOutOfService:
      row.out_of_service_gpu_seconds += gpu_time;
      break;
    case UsageKind::kUnobserved:
      row.unobserved_gpu_seconds += gpu_time;
      break;
  }
  row.unused_energy_joules += static_cast<double>(entry.amounts[kEnergyIndex]);
}

std::optional<double> UsageReportBuilder::CostOf(const Entry& entry) {
  if (!prices_.AreSet()) return std::nullopt;
  auto known = prices_by_model_.find(entry.model);
  if (known == prices_by_model_.end())
    known = prices_by_model_.emplace(entry.model, GpuHourPriceOf(prices_, entry.model)).first;
  const double hours = static_cast<double>(entry.amounts[kGpuTimeIndex]) / 1000 / 3600;
  const double joules = static_cast<double>(entry.amounts[kEnergyIndex]) / 1000;
  return known->second.transform([&](double price) {
    return hours * price + joules / kJoulesPerKilowattHour * prices_.kilowatt_hour.value_or(0);
  });
}

std::string_view UsageReportBuilder::ValueOf(const Entry& entry, UsageKey key) {
  switch (key) {
    case UsageKey::kUser:
      return entry.user;
    case UsageKey::kAccount:
      return entry.account;
    case UsageKey::kNamespace:
      return entry.pod_namespace;
    case UsageKey::kModel:
      return entry.model;
    case UsageKey::kNode:
      return entry.node;
    case UsageKey::kDay:
      break;
  }
  std::string& name = day_names_[entry.day];
  if (name.empty()) name = FormatDay(entry.day);
  return name;
}

Result<> UsageReportBuilder::CheckSize() const {
  if (rows_.size() <= kMaxRows) return {};
  return Fail(ErrorCode::kTooManyRows, fmt::format("the report would have over {} rows", kMaxRows),
              "ask for fewer keys, days or nodes");
}

Result<UsageReport> UsageReportBuilder::Finish() && {
  TRY(CheckSize());
  UsageReport report{.query = query_,
                     .total = total_,
                     .has_prices = prices_.AreSet(),
                     .currency = prices_.currency};
  ConvertFromThousandths(report.total);
  for (auto& [key, row] : rows_) ConvertFromThousandths(report.rows.emplace_back(std::move(row)));
  // Days and nodes have an order of their own. Owners and models are ranked by their GPU time.
  const bool is_ranked = !query_.Has(UsageKey::kDay) && !query_.Has(UsageKey::kNode);
  std::ranges::sort(report.rows, [&](const UsageRow& a, const UsageRow& b) {
    if (is_ranked && a.used.gpu_seconds != b.used.gpu_seconds)
      return a.used.gpu_seconds > b.used.gpu_seconds;
    return a.keys < b.keys;
  });
  return report;
}

}  // namespace gpuward
