#include "compat/dcgmi/job_report.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compat/dcgmi/output.h"
#include "model/catalogue/dcgm_health.h"
#include "usage/meter.h"

namespace gpuward::compat::dcgmi {
namespace {

using Accounts = std::span<const UsageAccount>;
using Number = std::optional<double>;

constexpr std::size_t kNameWidth = 34;
constexpr std::size_t kValueWidth = 39;

std::string Line(std::string_view name, std::string_view value) {
  return Row(name, kNameWidth, value, kValueWidth);
}

std::string Divider(std::string_view title, char edge = '+') {
  return fmt::format("{0}{1:-<36}+{2:-<41}{0}\n", edge, fmt::format("-----  {}  ", title), "");
}

std::string Whole(Number number) { return number ? fmt::format("{:.0f}", *number) : kAbsent; }
std::string Real(Number number) { return number ? fmt::format("{:g}", *number) : kAbsent; }

// With DCGM's six digits, the three figures would not fit in the column.
std::string Watts(Number number) { return number ? fmt::format("{:.5g}", *number) : kAbsent; }

std::string FormatStatistic(const Statistic& statistic, double scale, std::string (*show)(Number)) {
  const auto part = [&](double value) {
    return show(statistic.seconds > 0 ? Number(value * scale) : std::nullopt);
  };
  return fmt::format("Avg: {}, Max: {}, Min: {}", part(statistic.mean), part(statistic.max),
                     part(statistic.min));
}

/// The GPUs' peaks may occur at different times, so only the mean of their sum is known.
std::string TotalPower(Accounts accounts) {
  Number watts;
  for (const UsageAccount& account : accounts) {
    const Statistic& power = account.usage[Metric::kPower];
    if (power.seconds > 0) watts = watts.value_or(0) + power.mean;
  }
  return fmt::format("Avg: {0}, Max: {1}, Min: {1}", Watts(watts), kAbsent);
}

std::string Execution(const UsageSummary& summary) {
  const bool ran = summary.start != WallTime();
  return Divider("Execution Stats", '|') + Line("Start Time", LocalTime(summary.start)) +
         Line("End Time", LocalTime(summary.end)) +
         Line("Total Execution Time (sec)",
              ran ? Real(std::floor(summary.seconds * 100) / 100) : kAbsent) +
         Line("No. of Processes", kAbsent);
}

std::string Performance(Accounts accounts, const Usage& usage, bool verbose) {
  const Statistic& memory = usage[Metric::kMemoryUsed];
  std::string text =
      Divider("Performance Stats") +
      Line("Energy Consumed (Joules)", Whole(usage.totals[UsageTotal::kEnergy])) +
      Line("Power Usage (Watts)",
           verbose ? FormatStatistic(usage[Metric::kPower], 1, Watts) : TotalPower(accounts)) +
      Line("Max GPU Memory Used (bytes)", memory.seconds > 0 ? Whole(memory.max) : kAbsent);
  if (!verbose)
    return text + Line("Clocks and PCIe Performance", "Available per GPU in verbose mode");
  const std::string unknown = FormatStatistic({}, 1, Whole);
  return text + Line("SM Clock (MHz)", FormatStatistic(usage[Metric::kCoreClock], 1e-6, Whole)) +
         Line("Memory Clock (MHz)", unknown) +
         Line("SM Utilization (%)", FormatStatistic(usage[Metric::kUtilization], 100, Whole)) +
         Line("Memory Utilization (%)", FormatStatistic(usage[Metric::kMemoryBusy], 100, Whole)) +
         Line("PCIe Rx Bandwidth (megabytes)", unknown) +
         Line("PCIe Tx Bandwidth (megabytes)", unknown);
}

bool AffectsAccounts(const Event& fault, Accounts accounts) {
  return std::ranges::any_of(accounts, [&](const UsageAccount& account) {
    return account.gpu_uuid == fault.uuid &&
           (account.partition_uuid.empty() || fault.partition_uuid.empty() ||
            account.partition_uuid == fault.partition_uuid);
  });
}

std::string Events(const Node& node, const UsageSummary& summary, Accounts accounts) {
  const bool has_xids = std::ranges::any_of(accounts, [&](const UsageAccount& account) {
    const Gpu* gpu = FindGpu(node.gpus, account.gpu_uuid);
    return gpu && TraitsOf(gpu->vendor).reports_xids;
  });
  const bool all_listed = std::ssize(summary.faults) == summary.fault_count;
  const auto xids = std::ranges::count_if(summary.faults, [&](const Event& fault) {
    return fault.xid && AffectsAccounts(fault, accounts);
  });
  return Divider("Event Stats") + Line("Single Bit ECC Errors", kAbsent) +
         Line("Double Bit ECC Errors", kAbsent) + Line("PCIe Replay Warnings", kAbsent) +
         Line("Critical XID Errors", has_xids && all_listed ? std::to_string(xids) : kAbsent);
}

std::string Slowdown(Accounts accounts) {
  const auto share = [&](UsageTotal total) {
    double throttled = 0;
    double known = 0;
    for (const UsageAccount& account : accounts) {
      if (!account.usage.totals[total]) continue;
      throttled += *account.usage.totals[total];
      known += account.usage.seconds;
    }
    return known > 0 ? Real(std::round(throttled / known * 1e4) / 100) : kAbsent;
  };
  std::string text = Divider("Slowdown Stats") +
                     Line("Due to - Power (%)", share(UsageTotal::kPowerThrottled)) +
                     Line("       - Thermal (%)", share(UsageTotal::kThermalThrottled));
  for (const char* cause : {"Reliability", "Board Limit", "Low Utilization", "Sync Boost"})
    text += Line(fmt::format("       - {} (%)", cause), kAbsent);
  return text;
}

/// Reports the GPUs' current health, as DCGM does, or the worst fault during the job if that is
/// worse.
std::string OverallHealth(const Node& node, const UsageSummary& summary, Accounts accounts) {
  Health worst = Health::kOk;
  bool known = !accounts.empty();
  for (const UsageAccount& account : accounts) {
    const Gpu* gpu = FindGpu(node.gpus, account.gpu_uuid);
    known = known && gpu != nullptr;
    if (gpu) worst = std::max(worst, gpu->health);
  }
  for (const Event& fault : summary.faults) {
    if (AffectsAccounts(fault, accounts)) worst = std::max(worst, fault.reason.severity);
  }
  return Divider("Overall Health") +
         Line("Overall Health", known || worst != Health::kOk ? HealthWord(worst) : kAbsent);
}

std::string Table(const Node& node, const UsageSummary& summary, std::string_view title,
                  Accounts accounts, bool verbose) {
  Usage usage;
  for (const UsageAccount& account : accounts) usage.Add(ReportedUsage(account));
  return fmt::format("+{:-<78}+\n| {} |\n", "", Padded(title, 76)) +
         Border('=', kNameWidth, kValueWidth) + Execution(summary) +
         Performance(accounts, usage, verbose) + Events(node, summary, accounts) +
         Slowdown(accounts) + OverallHealth(node, summary, accounts) +
         Border('-', kNameWidth, kValueWidth) + '\n';
}

}  // namespace

std::string JobReport(const Node& node, const UsageSummary& summary, bool verbose) {
  std::vector<UsageAccount> accounts = summary.accounts;
  std::erase_if(accounts, [&](const UsageAccount& account) {
    return IsIncludedInWholeGpu(summary, account);
  });
  if (!verbose) return Table(node, summary, "Summary", accounts, false);
  std::string text;
  for (const UsageAccount& account : accounts) {
    std::string title = "GPU ID: " + (account.index ? std::to_string(*account.index) : kAbsent);
    if (!account.partition_uuid.empty()) title += fmt::format(" ({})", account.partition_uuid);
    text += Table(node, summary, title, {&account, 1}, true);
  }
  return text;
}

}  // namespace gpuward::compat::dcgmi
