#include "usage/daily_usage.h"

#include <algorithm>

#include "base/time/clock.h"
#include "usage/meter.h"

namespace gpuward {
namespace {

// This is more than 256 GPUs of 4 kW use in a day, in joules.
constexpr double kMaxAmount = 1e11;
// A damaged record or a wrong clock must not make one booking fill thousands of days.
constexpr double kMaxBookingSeconds = 400.0 * 86400;

UsageAmounts AmountsOf(const UsageSummary& summary, const UsageAccount& account) {
  return AmountsOf(account.usage, HeldSeconds(summary, account) - account.others_seconds,
                   account.size);
}

UsageOwner OwnerOf(const Job& job, const UsageAccount& account) {
  return {UsageKind::kUsed,         job.uid,     job.user, job.labels.account,
          job.labels.pod_namespace, account.name};
}

const UsageAccount* FindSameDevice(const UsageSummary& summary, const UsageAccount& account) {
  const auto found = std::ranges::find_if(summary.accounts, [&](const UsageAccount& other) {
    return other.gpu_uuid == account.gpu_uuid && other.partition_uuid == account.partition_uuid;
  });
  return found == summary.accounts.end() ? nullptr : &*found;
}

}  // namespace

void UsageAmounts::Add(const UsageAmounts& other, double factor) {
  for (const auto amount : kUsageAmounts) this->*amount += other.*amount * factor;
}

std::int64_t ToThousandths(double amount) {
  return amount > 0 ? std::llround(1000 * std::min(amount, kMaxAmount)) : 0;
}

ExactAmounts ToThousandths(const UsageAmounts& amounts) {
  ExactAmounts exact{};
  for (std::size_t i = 0; i < exact.size(); ++i)
    exact[i] = ToThousandths(amounts.*kUsageAmounts[i]);
  return exact;
}

UsageAmounts AmountsOf(const Usage& usage, double held_seconds, double size) {
  const Statistic& utilization = usage[Metric::kUtilization];
  const Statistic& sm = usage[Metric::kSmActive];
  return {.gpu_seconds = size * held_seconds,
          .covered_seconds = size * usage.seconds,
          .idle_seconds = size * usage.totals[UsageTotal::kIdle].value_or(0),
          .utilization_known_seconds = size * utilization.seconds,
          .busy_seconds = size * utilization.seconds * utilization.mean,
          .sm_known_seconds = size * sm.seconds,
          .sm_active_seconds = size * sm.seconds * sm.mean,
          .energy_joules = usage.totals[UsageTotal::kEnergy].value_or(0)};
}

UsageAmounts ActivityIn(const Interval& interval, double size) {
  Usage usage;
  usage.Add(interval);
  UsageAmounts amounts = AmountsOf(usage, 0, size);
  amounts.energy_joules = 0;
  return amounts;
}

void UsageBookings::Add(const UsageOwner& owner, const UsageAmounts& amounts, WallTime end,
                        double seconds) {
  const auto length = duration_cast<WallTime::duration>(
      std::chrono::duration<double>(seconds > 0 ? std::min(seconds, kMaxBookingSeconds) : 0));
  const WallTime start = end - length;
  if (DayOf(start) == DayOf(end)) {
    entries_[{DayOf(end), owner}].Add(amounts);
    return;
  }
  for (Day day = DayOf(start); StartOf(day) < end; ++day) {
    const auto within = std::min(end, StartOf(day + 1)) - std::max(start, StartOf(day));
    entries_[{day, owner}].Add(amounts, Seconds(within) / Seconds(length));
  }
}

void UsageBookings::Add(const UsageBookings& other) {
  for (const auto& [key, amounts] : other.entries_) entries_[key].Add(amounts);
}

void UsageBookings::AddProgress(const Job* before, const Job& job) {
  if (job.kind == JobKind::kManual) return;
  const UsageSummary& summary = job.summary;
  for (const UsageAccount& account : summary.accounts) {
    if (IsIncludedInWholeGpu(summary, account)) continue;
    UsageAmounts added = AmountsOf(summary, account);
    if (const UsageAccount* earlier = before ? FindSameDevice(before->summary, account) : nullptr)
      added.Add(AmountsOf(before->summary, *earlier), -1);
    Add(OwnerOf(job, account), added, summary.end,
        summary.seconds - (before ? before->summary.seconds : 0));
  }
}

void UsageBookings::ShareActivity(const Job& job, const UsageAccount& account, const Interval& own,
                                  const Interval& device, double share) {
  if (job.kind == JobKind::kManual || IsIncludedInWholeGpu(job.summary, account)) return;
  UsageAmounts difference;
  difference.Add(ActivityIn(device, account.size), share);
  difference.Add(ActivityIn(own, account.size), -1);
  Add(OwnerOf(job, account), difference, device.end, device.Seconds());
}

}  // namespace gpuward
