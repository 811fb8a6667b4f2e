#include "probe/intel/gts.h"

#include <algorithm>
#include <map>

#include "host/sysfs.h"
#include "probe/drm/kernel.h"
#include "probe/intel/tiles.h"

namespace gpuward::probe::intel {
namespace {

constexpr int kMaxTiles = 8;
constexpr UnitScale kMegahertz{1e6, 1, 1e10};

/// Maps throttle reasons to metrics. The reasons that a GPU has depend on its platform.
constexpr auto kReasons = std::to_array<std::pair<std::string_view, Metric>>({
    {"pl1", Metric::kThrottlePowerCap},
    {"pl2", Metric::kThrottlePowerCap},
    {"psys_pl1", Metric::kThrottlePowerCap},
    {"psys_pl2", Metric::kThrottlePowerCap},
    {"pl4", Metric::kThrottleCurrentLimit},
    {"vr_tdc", Metric::kThrottleCurrentLimit},
    {"iccmax", Metric::kThrottleCurrentLimit},
    {"psys_crit", Metric::kThrottleCurrentLimit},
    {"thermal", Metric::kThrottleThermal},
    {"ratl", Metric::kThrottleThermal},
    {"soc_thermal", Metric::kThrottleThermal},
    {"soc_avg_thermal", Metric::kThrottleThermal},
    {"mem_thermal", Metric::kThrottleThermal},
    {"prochot", Metric::kThrottleHardwareThermal},
    {"vr_thermal", Metric::kThrottleHardwareThermal},
    {"vr_thermalert", Metric::kThrottleHardwareThermal},
});

}  // namespace

Gts::Gts(const drm::Card& card) {
  card.driver == DriverInterface::kXe ? FindOnXe(card) : FindOnI915(card);
  std::erase_if(gts_, [](const Gt& gt) { return gt.tile >= kMaxTiles; });
  if (!gts_.empty() && gts_.back().tile > 0) tile_count_ = gts_.back().tile + 1;
}

std::vector<Gts::Limits> Gts::CoreLimits() const {
  std::vector<Limits> all;
  for (const Gt& gt : gts_) {
    const std::size_t at = gt.requested.rfind("cur_freq");
    const auto beside = [&](const char* word) {
      return std::string(gt.requested).replace(at, 3, word);
    };
    if (!gt.media)
      all.push_back({beside("min"), beside("max"),
                     beside(gt.requested.ends_with("_mhz") ? "RPn" : "rpn"), gt.highest});
  }
  return all;
}

void Gts::FindOnI915(const drm::Card& card) {
  const bool integrated =
      card.IsIntegrated();  // An integrated GPU has one tile, and its second GT is for video.
  for (const int number : NumberedEntries(card.path + "/gt", "gt")) {
    const std::string gt = fmt::format("{}/gt/gt{}/", card.path, number);
    gts_.push_back({number, integrated ? 0 : number, integrated && number > 0,
                    gt + "rps_act_freq_mhz", gt + "rps_cur_freq_mhz", gt + "rps_RP0_freq_mhz",
                    gt + "throttle_reason_status", gt + "throttle_reason_"});
  }
  if (!gts_.empty()) return;
  const std::string gt = card.path + "/gt_";  // Kernels before 5.19 use these paths.
  gts_.push_back(
      {0, 0, false, gt + "act_freq_mhz", gt + "cur_freq_mhz", gt + "RP0_freq_mhz", "", ""});
}

void Gts::FindOnXe(const drm::Card& card) {
  for (const int tile : NumberedEntries(card.device, "tile")) {
    const std::string directory = fmt::format("{}/tile{}", card.device, tile);
    for (const int number : NumberedEntries(directory, "gt")) {
      const std::string gt = fmt::format("{}/gt{}/", directory, number);
      const bool media = drm::ReadText(gt + "gtidle/name").value_or("").ends_with("-mc");
      gts_.push_back({number, tile, media, gt + "freq0/act_freq", gt + "freq0/cur_freq",
                      gt + "freq0/rp0_freq", gt + "freq0/throttle/status",
                      gt + "freq0/throttle/reason_"});
    }
  }
}

std::optional<int> Gts::TileOf(int gt) const {
  const auto found = std::ranges::find(gts_, gt, &Gt::number);
  return tile_count_ == 0 || found == gts_.end() ? std::nullopt : std::optional(found->tile);
}

void Gts::Read(const RoundPlan& round, Sample& sample) const {
  ReadClock(round, sample, Metric::kCoreClock, &Gt::actual);
  ReadClock(round, sample, Metric::kRequestedCoreClock, &Gt::requested);
  ReadClock(round, sample, Metric::kMaxCoreClock, &Gt::highest);
  ReadClock(round, sample, Metric::kVideoClock, &Gt::actual);
  if (round.Enabled(Collector::kThrottle)) ReadThrottling(sample.readings);
}

void Gts::ReadClock(const RoundPlan& round, Sample& sample, Metric metric,
                    std::string Gt::* file) const {
  if (!round.Due(metric)) return;
  std::vector<TileReading> parts;
  for (const Gt& gt : gts_) {
    if (gt.media != (metric == Metric::kVideoClock)) continue;
    const Reading clock = drm::ReadNumber(gt.*file, kMegahertz);
    parts.push_back({TileOf(gt.number), file == &Gt::highest ? NonZero(clock) : clock});
  }
  StoreByTile(sample, metric, Combination::kMax, parts);
}

void Gts::ReadThrottling(Readings& readings) const {
  std::map<Metric, std::vector<Reading>> flags;
  for (const Gt& gt : gts_) {
    if (gt.media || gt.throttled.empty()) continue;
    // One read shows that the GT is not throttled at all, which is the common case.
    const bool free = drm::ReadNumber(gt.throttled) == 0;
    for (const auto& [name, metric] : kReasons) {
      flags[metric].push_back(free ? 0
                                   : drm::ReadNumber(gt.reason + std::string(name), {.max = 1}));
    }
  }
  for (const auto& [metric, set] : flags) readings[metric] = Combine(Combination::kMax, set);
}

}  // namespace gpuward::probe::intel
