#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "compat/torque/commands.h"

namespace gpuward::compat {
namespace {

constexpr double kMebibyte = 1 << 20;

/// Replaces the separators with spaces, because the format cannot escape them.
std::string WithoutSeparators(std::string_view text) {
  std::string plain = Printable(text);
  std::ranges::replace_if(plain, [](char c) { return c == ';' || c == ','; }, ' ');
  return plain;
}

/// Formats a PCI address as NVML does.
std::string BusId(const std::string& address) {
  return fmt::format("{:0>16}", Upper(WithoutSeparators(address)));
}

std::string EntryOf(const GpuSummary& gpu) {
  constexpr auto kModes =
      NameList("Default", "Exclusive_Process", "Exclusive_Thread", "Prohibited", "Unknown");
  constexpr auto kStates = NameList("Unallocated", "Shared", "Exclusive", "Unavailable");
  const Identity& identity = gpu.identity;
  std::string entry = "gpu_id=" + (identity.pci_address.empty() ? WithoutSeparators(identity.uuid)
                                                                : BusId(identity.pci_address));
  const auto add = [&](std::string_view key, std::string_view value) {
    entry += fmt::format(";gpu_{}={}", key, value);
  };
  const auto reading = [&](std::string_view key, Metric metric, double scale,
                           std::string_view unit) {
    if (const auto value = gpu[metric])
      add(key, fmt::format("{:.0f}{}", unit == " MB" ? std::floor(*value * scale) : *value * scale,
                           unit));
  };
  if (const auto ids = Split(identity.pci_id, ':'); ids.size() == 2)
    add("pci_device_id", std::to_string(ParseUnsigned(ids[1], 16).value_or(0) << 16 |
                                        ParseUnsigned(ids[0], 16).value_or(0)));
  if (!identity.pci_address.empty()) add("pci_location_id", BusId(identity.pci_address));
  add("product_name", WithoutSeparators(identity.name));
  reading("fan_speed", Metric::kFanSpeed, 100, "%");
  reading("memory_total", Metric::kMemoryTotal, 1 / kMebibyte, " MB");
  reading("memory_used", Metric::kMemoryUsed, 1 / kMebibyte, " MB");
  add("mode", kModes[static_cast<std::size_t>(gpu.compute_mode.value_or(ComputeMode::kDefault))]);
  add("state", kStates[static_cast<std::size_t>(gpu.allocation)]);
  reading("utilization", Metric::kUtilization, 100, "%");
  reading("memory_utilization", Metric::kMemoryBusy, 100, "%");
  if (const auto on = gpu[Metric::kEccEnabled]) add("ecc_mode", *on != 0 ? "Enabled" : "Disabled");
  reading("single_bit_ecc_errors", Metric::kEccCorrectedAggregate, 1, "");
  reading("double_bit_ecc_errors", Metric::kEccUncorrectedAggregate, 1, "");
  reading("temperature", Metric::kTemperature, 1, " C");
  return entry;
}

}  // namespace

std::string GpuStatus(const NodeView& node) {
  const NodeSummary& summary = node.summary;
  if (!node.IsConnected() || summary.gpus.empty()) return {};
  std::vector<std::string> entries;
  for (int number = -1; const GpuSummary& gpu : summary.gpus) {
    number = gpu.index.value_or(number + 1);
    entries.insert(entries.begin(), fmt::format("gpu[{}]={}", number, EntryOf(gpu)));
  }
  if (const auto driver =
          std::ranges::find(summary.drivers, summary.gpus.front().vendor, &DriverStatus::vendor);
      driver != summary.drivers.end())
    entries.push_back("driver_ver=" + WithoutSeparators(driver->version));

  const std::time_t time =
      std::chrono::system_clock::to_time_t(node.reported_at.value_or(WallTime()));
  std::tm parts{};
  std::array<char, 64> stamp{};
  std::strftime(stamp.data(), stamp.size(), "timestamp=%a %b %e %H:%M:%S %Y",
                localtime_r(&time, &parts));
  entries.emplace_back(stamp.data());
  return Join(entries, ",");
}

}  // namespace gpuward::compat
