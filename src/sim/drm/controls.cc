// Generates the files through which a card's settings are changed.

#include <cstdio>
#include <memory>

#include <fmt/core.h>

#include "sim/drm/layout.h"

namespace gpuward::sim {
namespace {

constexpr double kMinMegahertz = 300;

double MaxMegahertz(const SimGpu& gpu) { return gpu["max_core_clock_hertz"].idle / 1e6; }

std::array<double, 2> RangeOf(const SimGpu& gpu) {
  return gpu.locked_megahertz[1] > 0 ? gpu.locked_megahertz
                                     : std::array{kMinMegahertz, MaxMegahertz(gpu)};
}

bool IsPossible(const SimGpu& gpu, double megahertz) {
  return megahertz >= kMinMegahertz && megahertz <= MaxMegahertz(gpu);
}

int SetEnd(SimGpu& gpu, std::size_t end, double megahertz) {
  std::array<double, 2> range = RangeOf(gpu);
  range.at(end) = megahertz;
  if (!IsPossible(gpu, megahertz) || range[0] > range[1]) return EINVAL;
  gpu.locked_megahertz = range;
  return 0;
}

/// Returns a setting of the overdrive table, which is 0 unless it has been changed.
double SettingOf(const SimGpu& gpu, ValueKey key) { return gpu.Has(key) ? gpu[key].idle : 0; }

int Change(SimGpu& gpu, ValueKey key, double value) {
  gpu[key] = {nvml::Return::kSuccess, value, value};
  return 0;
}

double NumberAt(const std::string& text, std::size_t position) {
  return std::strtod(&text[position], nullptr);
}

/// A Radeon's table shows an edit immediately. An MI300 keeps the edit in `edited` and validates it
/// at the commit, and even a reset of the table does not discard it.
int EditOverdrive(SimGpu& gpu, std::array<double, 2>& edited, const std::string& text) {
  const bool instinct = gpu.Has("partitions");
  if (instinct && !gpu.manual) return EINVAL;
  if (text.starts_with("m 1 "))
    return Change(gpu, "memory_clock_limit_hertz", NumberAt(text, 4) * 1e6);
  if (text.starts_with("vo ") && !instinct)
    return Change(gpu, "undervolt_millivolts", -NumberAt(text, 3));
  if (text.starts_with("s 0 ") || text.starts_with("s 1 ")) {
    const std::size_t end = text[2] - '0';
    const double megahertz = NumberAt(text, 4);
    if (!instinct) return SetEnd(gpu, end, megahertz);
    if (!IsPossible(gpu, megahertz)) return EINVAL;
    edited.at(end) = megahertz;
  } else if (text == "r\n") {
    gpu.locked_megahertz = {};
    for (const ValueKey key : {ValueKey("memory_clock_limit_hertz"),
                               ValueKey("undervolt_millivolts"), ValueKey("fan_curve_ratio")})
      Change(gpu, key, 0);
  } else if (text != "c\n" || (instinct && edited[0] >= edited[1])) {
    return EINVAL;
  } else if (instinct) {
    gpu.locked_megahertz = edited;
  }
  return 0;
}

std::string OverdriveTable(const SimGpu& gpu) {
  const double limit = SettingOf(gpu, "memory_clock_limit_hertz");
  std::string table = fmt::format(
      "OD_SCLK:\n0: {:.0f}Mhz\n1: {:.0f}Mhz\nOD_MCLK:\n0: 97Mhz\n1: {:.0f}MHz\n", RangeOf(gpu)[0],
      RangeOf(gpu)[1], (limit > 0 ? limit : SettingOf(gpu, "max_memory_clock_hertz")) / 1e6);
  if (gpu.Has("partitions")) return table;
  return table + fmt::format("OD_VDDGFX_OFFSET:\n{}mV\nOD_RANGE:\nSCLK: {:7.0f}Mhz {:10.0f}Mhz\n",
                             -static_cast<int>(SettingOf(gpu, "undervolt_millivolts")),
                             kMinMegahertz, MaxMegahertz(gpu));
}

/// Adds a fan curve that has one point. As on RDNA 3, the curve is part of the overdrive table.
void AddFanCurve(SimGpu& gpu, const TreeFolder& fans) {
  fans.Dynamic("fan_curve", AccessEffect::kWakes, [&gpu](double) {
    return fmt::format("OD_FAN_CURVE:\n0: 60C {:.0f}%\nOD_RANGE:\nFAN_CURVE(fan speed): 15% 100%\n",
                       SettingOf(gpu, "fan_curve_ratio") * 100);
  });
  fans.Writable("fan_curve", [&gpu](const std::string& text) {
    if (text == "c\n") return 0;
    const bool valid = text.starts_with("0 60 ") && NumberAt(text, 5) >= 15;
    return valid ? Change(gpu, "fan_curve_ratio", NumberAt(text, 5) / 100) : EINVAL;
  });
}

}  // namespace

void AddPowerLimit(SimGpu& gpu, const TreeFolder& hwmon, std::string_view name) {
  if (!gpu.Has("power_limit_watts")) return;
  hwmon.Number(name, "power_limit_watts", 1e6);
  hwmon.Writable(name, [&gpu](const std::string& text) {
    const double watts = std::strtod(text.c_str(), nullptr) / 1e6;
    const double held = std::clamp(watts, gpu.MinWatts(), gpu.DefaultWatts());
    if (held != watts && gpu.IsAmd()) return EINVAL;
    gpu["power_limit_watts"].idle = gpu["power_limit_watts"].busy = held;
    return 0;
  });
  if (!gpu.IsAmd()) return;
  for (const auto& [suffix, watts] : {std::pair("min", gpu.MinWatts()),
                                      {"max", gpu.DefaultWatts()},
                                      {"default", gpu.DefaultWatts()}})
    hwmon.Fixed(fmt::format("{}_{}", name, suffix), fmt::format("{:.0f}", watts * 1e6));
}

void AddClockLimits(SimGpu& gpu, const TreeFolder& gt,
                    const std::array<std::string_view, 3>& names) {
  if (!gpu.Has("max_core_clock_hertz")) return;
  gt.Fixed(names[2], fmt::format("{:.0f}", kMinMegahertz));
  for (const std::size_t end : {0, 1}) {
    gt.Number(names[end], "max_core_clock_hertz", AccessEffect::kWakes,
              [&gpu, end](double) { return RangeOf(gpu)[end]; });
    gt.Writable(names[end], [&gpu, end](const std::string& text) {
      return SetEnd(gpu, end, std::round(std::strtod(text.c_str(), nullptr) / 50) * 50);
    });
  }
}

void AddOverdrive(const CardFolders& card) {
  SimGpu& gpu = card.gpu;
  if (!gpu.Has("max_core_clock_hertz")) return;
  card.device.Dynamic("power_dpm_force_performance_level", AccessEffect::kWakes,
                      [&gpu](double) { return gpu.manual ? "manual\n" : "auto\n"; });
  card.device.Writable("power_dpm_force_performance_level", [&gpu](const std::string& text) {
    gpu.manual = text.starts_with("manual");
    if (gpu.manual || !gpu.Has("partitions")) return 0;
    gpu.locked_megahertz = {};  // An MI300 drops both its core and its memory limit.
    return Change(gpu, "memory_clock_limit_hertz", 0);
  });
  card.device.Dynamic("pp_od_clk_voltage", AccessEffect::kWakes,
                      [&gpu](double) { return OverdriveTable(gpu); });
  if (!gpu.Has("partitions")) AddFanCurve(gpu, card.device / "gpu_od/fan_ctrl");
  const auto edited = std::make_shared<std::array<double, 2>>(RangeOf(gpu));
  card.device.Writable("pp_od_clk_voltage", [&gpu, edited](const std::string& text) {
    return EditOverdrive(gpu, *edited, text);
  });
}

void AddAmdReset(const CardFolders& card) {
  const bool joined = card.gpu.Has("active_links");
  if (joined) (card.device / "xgmi_hive_info").Fixed("xgmi_hive_id", "7162543");
  (card.root / fmt::format("sys/kernel/debug/dri/{}", card.gpu.minor))
      .Dynamic("amdgpu_gpu_recover", AccessEffect::kResets,
               [&gpu = card.gpu, joined, &state = card.state](double) {
                 gpu.Reset(state.Now());
                 for (SimGpu& other : std::span(state.gpus).first(joined ? state.gpu_count : 0)) {
                   if (other.driver == KernelDriver::kAmdgpu && other.Has("active_links"))
                     other.Reset(state.Now());
                 }
                 return "0\n";
               });
}

void AddIntelReset(const CardFolders& card) {
  card.device.Writable("reset", [&gpu = card.gpu, &state = card.state](const std::string&) {
    gpu.Reset(state.Now());
    return 0;
  });
  const TreeFolder driver = card.root / "sys/bus/pci/drivers" /
                            kKernelDriverNames[static_cast<std::size_t>(card.gpu.driver)];
  for (const std::string_view name : {"bind", "unbind"})
    driver.Writable(name, [](const std::string&) { return 0; });
}

}  // namespace gpuward::sim
