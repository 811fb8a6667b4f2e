// Generates the files of i915 and xe.

#include <fmt/core.h>

#include "sim/drm/card.h"
#include "sim/drm/layout.h"

namespace gpuward::sim {
namespace {

constexpr double kPerMegahertz = 1e-6;

void AddThrottling(const SimGpu& gpu, const TreeFolder& folder, std::string_view status,
                   std::string_view reason) {
  const auto add = [&](const std::string& name, std::vector<ThrottleBit> causes) {
    folder.Number(name, "throttle_mask", AccessEffect::kWakes,
                  [&gpu, causes = std::move(causes)](double now) {
                    return std::ranges::any_of(
                        causes, [&](ThrottleBit cause) { return IsThrottled(gpu, cause, now); });
                  });
  };
  add(std::string(status),
      {ThrottleBit::kPower, ThrottleBit::kThermal, ThrottleBit::kHardwareThermal});
  add(fmt::format("{}pl1", reason), {ThrottleBit::kPower});
  add(fmt::format("{}thermal", reason), {ThrottleBit::kThermal});
  add(fmt::format("{}prochot", reason), {ThrottleBit::kHardwareThermal});
  for (const char* never : {"pl2", "pl4", "ratl", "vr_tdc", "vr_thermalert"})
    add(fmt::format("{}{}", reason, never), {});
}

void AddEnergy(const SimGpu& gpu, const TreeFolder& hwmon, std::string_view name) {
  hwmon.Number(name, "energy_joules", AccessEffect::kWakes,
               [&gpu](double now) { return Energy(gpu, now) * 1e6; });
}

TreeFolder PmuOf(const CardFolders& card, std::string_view driver) {
  std::string address = PciAddress(card.gpu);
  std::ranges::replace(address, ':', '_');
  TreeFolder pmu = card.root / fmt::format("sys/bus/event_source/devices/{}_{}", driver, address);
  pmu.Fixed("type", std::to_string(kFirstPmuType + PositionOf(card.state, card.gpu)));
  pmu.Fixed("cpumask", "0");
  return pmu;
}

void AddI915(const CardFolders& card, const TreeFolder& hwmon) {
  const SimGpu& gpu = card.gpu;
  hwmon.Fixed("name", "i915");
  AddEnergy(gpu, hwmon, "energy1_input");
  AddPowerLimit(card.gpu, hwmon, "power1_max");
  hwmon.Fixed("power1_rated_max", "0", AccessEffect::kWakes);
  hwmon.Number("temp1_input", "temperature_celsius", 1000);
  for (unsigned tile = 0; tile < gpu.tiles; ++tile) {
    const TreeFolder gt = card.drm / fmt::format("gt/gt{}", tile);
    gt.Number("rps_act_freq_mhz", "core_clock_hertz", kPerMegahertz, AccessEffect::kEntersDriver);
    gt.Number("rps_cur_freq_mhz", "core_clock_hertz", kPerMegahertz, AccessEffect::kEntersDriver);
    gt.Number("rps_RP0_freq_mhz", "max_core_clock_hertz", kPerMegahertz,
              AccessEffect::kEntersDriver);
    AddClockLimits(card.gpu, gt, {"rps_min_freq_mhz", "rps_max_freq_mhz", "rps_RPn_freq_mhz"});
    AddThrottling(gpu, gt, "throttle_reason_status", "throttle_reason_");
  }
  if (!gpu.Has("perf_pmu")) return;
  const TreeFolder events = PmuOf(card, "i915") / "events";
  events.Fixed("actual-frequency", "config=0x100000");
  for (const IntelEngine& engine : EnginesOf(gpu)) {
    constexpr std::array kNames{"rcs", "bcs", "vcs", "vecs", "ccs"};
    const auto kind = static_cast<unsigned>(engine.engine_class);
    const unsigned config = kind << uapi::i915::kClassShift | engine.instance
                                                                  << uapi::i915::kInstanceShift;
    events.Fixed(fmt::format("{}{}-busy", kNames[kind], engine.instance),
                 fmt::format("config={:#x}", config));
    events.Fixed(fmt::format("{}{}-busy.unit", kNames[kind], engine.instance), "ns");
    events.Fixed(fmt::format("{}{}-wait", kNames[kind], engine.instance),
                 fmt::format("config={:#x}", config + 1));
  }
}

void AddXeGt(const CardFolders& card, unsigned tile, unsigned number, bool media) {
  const TreeFolder gt = card.device / fmt::format("tile{}/gt{}", tile, number);
  (gt / "gtidle")
      .Fixed("name", fmt::format("gt{}-{}", number, media ? "mc" : "rc"), AccessEffect::kWakes);
  const ValueKey clock = media ? ValueKey("video_clock_hertz") : ValueKey("core_clock_hertz");
  (gt / "freq0").Number("act_freq", clock, kPerMegahertz);
  (gt / "freq0").Number("cur_freq", clock, kPerMegahertz);
  (gt / "freq0")
      .Number("rp0_freq", media ? clock : ValueKey("max_core_clock_hertz"), kPerMegahertz);
  if (!media) AddClockLimits(card.gpu, gt / "freq0", {"min_freq", "max_freq", "rpn_freq"});
  AddThrottling(card.gpu, gt / "freq0/throttle", "status", "reason_");
}

void AddXe(const CardFolders& card, const TreeFolder& hwmon) {
  const SimGpu& gpu = card.gpu;
  hwmon.Fixed("name", "xe");
  hwmon.Fixed("energy1_label", "card");
  AddEnergy(gpu, hwmon, "energy1_input");
  hwmon.Fixed("power1_label", "card");
  AddPowerLimit(card.gpu, hwmon, "power1_cap");
  hwmon.Number("power1_crit", "power_limit_watts", 2e6);
  if (gpu.tiles == 1) {  // A two-tile Max reports these only through Level Zero.
    hwmon.Fixed("temp2_label", "pkg");
    hwmon.Number("temp2_input", "temperature_celsius", 1000);
    hwmon.Number("temp2_crit", "slowdown_temperature_celsius", 1000);
    hwmon.Number("temp2_emergency", "shutdown_temperature_celsius", 1000);
    hwmon.Fixed("temp3_label", "vram");
    hwmon.Number("temp3_input", "memory_temperature_celsius", 1000);
  }
  for (unsigned tile = 0; tile < gpu.tiles; ++tile) AddXeGt(card, tile, tile, false);
  if (HasMediaGt(gpu)) AddXeGt(card, 0, 1, true);
  if (!gpu.Has("perf_pmu")) return;
  const TreeFolder events = PmuOf(card, "xe") / "events";
  events.Fixed("engine-active-ticks", "event=0x02");
  events.Fixed("engine-total-ticks", "event=0x03");
}

}  // namespace

void AddIntel(const CardFolders& card) {
  const TreeFolder hwmon =
      card.device / fmt::format("hwmon/hwmon{}", PositionOf(card.state, card.gpu) + 2);
  hwmon.Number("fan1_input", "fan_speed_rpm");
  card.gpu.driver == KernelDriver::kXe ? AddXe(card, hwmon) : AddI915(card, hwmon);
  AddIntelReset(card);
}

}  // namespace gpuward::sim
