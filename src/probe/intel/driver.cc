#include "probe/intel/driver.h"

#include "probe/intel/sensors.h"
#include "probe/intel/sysman.h"
#include "probe/intel/tiles.h"
#include "probe/intel/utilization.h"

namespace gpuward::probe::intel {
namespace {

void ReadMemory(const RenderNode& node, Sample& sample) {
  const auto regions = node.Memory();
  std::vector<TileReading> total;
  std::vector<TileReading> used;
  std::vector<TileReading> free;
  const auto add = [&](std::optional<int> tile, const Reading& size, const Reading& taken) {
    total.push_back({tile, size});
    used.push_back({tile, taken});
    free.push_back({tile, Difference(size, taken)});
  };
  if (!regions) add(std::nullopt, drm::AbsentFor(regions.error()), drm::AbsentFor(regions.error()));
  for (int tile = 0; const auto& region : regions.value_or(std::vector<RenderNode::Region>())) {
    // The driver always uses some memory, so "all free" means that the caller lacks permission.
    add(tile++, NonZero(region.size),
        NonZero(UnitScale{.max = region.size}.Convert(region.used), Missing::kNotPermitted));
  }
  StoreByTile(sample, Metric::kMemoryTotal, Combination::kSum, total);
  StoreByTile(sample, Metric::kMemoryUsed, Combination::kSum, used);
  StoreByTile(sample, Metric::kMemoryFree, Combination::kSum, free);

  std::string note = node.OpenFailure();
  if (regions && regions->empty())
    note =
        "An integrated GPU has no memory of its own; each process's share of the host's is listed.";
  drm::SetNote(sample, {Metric::kMemoryTotal}, note);
  if (regions && IsAbsent(sample.readings[Metric::kMemoryUsed], Missing::kNotPermitted)) {
    note = "Without CAP_PERFMON the driver claims that all memory is free.";
  }
  drm::SetNote(sample, {Metric::kMemoryUsed, Metric::kMemoryFree}, note);
}

class IntelDevice final : public drm::CardDevice {
 public:
  IntelDevice(drm::CardContext context, LevelZeroLoader& loader)
      : CardDevice(std::move(context)),
        loader_(loader),
        sensors_(TheCard()),
        utilization_(TheCard(), Sysroot()) {}

  void TakeFastSample(const RoundPlan&, const Sample& sample, FastSamples& fast_samples) override {
    if (!sample.readings[Metric::kMemoryUsed] || IsPaused() || TheCard().IsAsleep()) return;
    const auto regions = RenderNode(TheCard(), Sysroot()).Memory();
    if (!regions) return;
    double used = 0;
    for (const RenderNode::Region& region : *regions) used += region.used;
    fast_samples.RecordMemory("", used, [] { return std::vector<Process>(); });
  }

 private:
  void ReadSensors(const RoundPlan& round, const drm::ClientActivity& use,
                   Sample& sample) override {
    if (round.slowest == ReadPace::kEveryMinute) {
      gts_ = Gts(TheCard());
      sample.tiles.assign(gts_.TileCount(), {round.Blank()});
    }
    const RenderNode node(TheCard(), Sysroot());
    utilization_.Read(round, node, gts_, use, sample);
    sensors_.Read(round, sample);
    gts_.Read(round, sample);
    if (round.Enabled(Collector::kMemory)) ReadMemory(node, sample);
    round.Read(sample.readings, Metric::kWedged, [&] {
      drm::SetNote(sample, {Metric::kWedged}, node.OpenFailure());
      return Exists(TheCard().device + "/survivability_mode") ? 1 : node.Wedged();
    });
    ReadSysman(round, sample);
  }

  void ReadSysman(const RoundPlan& round, Sample& sample) {
    if (!sysman_) {
      const auto level_zero = loader_.Get();
      LevelZeroLoader::Unavailable unavailable{Missing::kNotSupported,
                                               "Level Zero does not list this GPU."};
      if (!level_zero) {
        unavailable = level_zero.error();
      } else if (const auto found = (*level_zero)->devices.find(TheCard().pci_address);
                 found != (*level_zero)->devices.end()) {
        sysman_.emplace(**level_zero, found->second);
        unavailable.explanation.clear();
      }
      drm::SetNote(sample, OnlyInSysman(), unavailable.explanation);
      for (const Metric metric : OnlyInSysman()) {
        if (round.Enabled(InfoOf(metric).collector))
          sample.readings[metric] = Absent(unavailable.reason);
      }
    }
    if (sysman_) sysman_->Read(round, sample);
  }

  void ReleaseGpu() override {
    utilization_.ReleaseGpu();
    sensors_.ForgetCounts();
    sysman_.reset();
  }

  LevelZeroLoader& loader_;
  Gts gts_;
  Sensors sensors_;
  UtilizationReader utilization_;
  std::optional<Sysman> sysman_;
};

class IntelDriver final : public drm::CardDriver {
 public:
  IntelDriver(drm::HostPaths paths, std::string level_zero_library)
      : CardDriver(Vendor::kIntel, std::move(paths)),
        loader_(std::move(level_zero_library), *this) {}

 private:
  std::expected<std::unique_ptr<VendorDevice>, GpuFault> OpenCard(
      drm::CardContext context) override {
    return std::make_unique<IntelDevice>(std::move(context), loader_);
  }

  LevelZeroLoader loader_;
};

}  // namespace

std::unique_ptr<VendorDriver> MakeDriver(drm::HostPaths paths, std::string level_zero_library) {
  return std::make_unique<IntelDriver>(std::move(paths), std::move(level_zero_library));
}

}  // namespace gpuward::probe::intel
