#include "probe/intel/driver.h"

#include "probe/intel/sensors.h"
#include "probe/intel/sysman.h"
#include "probe/intel/tiles.h"
#include "probe/intel/utilization.h"

namespace gpuward::probe::intel {
namespace {

void ReadMemory(const RenderNode& node, Sample& sample) {
  const auto regions = node.Memory();
  std::vector<Part> total;
  std::vector<Part> used;
  std::vector<Part> free;
  const auto add = [&](std::optional<int> tile, const Reading& size, const Reading& taken) {
    total.push_back({tile, size});
    used.push_back({tile, taken});
    free.push_back({tile, Difference(size, taken)});
  };
  if (!regions) add(std::nullopt, drm::Unread(regions.error()), drm::Unread(regions.error()));
  for (int tile = 0; const auto& region : regions.value_or(std::vector<RenderNode::Region>())) {
    // The driver itself always uses some, so "all free" is its way of saying no.
    add(tile++, NonZero(region.size),
        NonZero(Unit{.largest = region.size}.Convert(region.used), Missing::kNotPermitted));
  }
  Store(sample, Metric::kMemoryTotal, Combination::kSum, total);
  Store(sample, Metric::kMemoryUsed, Combination::kSum, used);
  Store(sample, Metric::kMemoryFree, Combination::kSum, free);

  std::string note = node.Obstacle();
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
  IntelDevice(drm::Opening opening, LevelZeroLoader& loader)
      : CardDevice(std::move(opening)),
        loader_(loader),
        sensors_(TheCard()),
        utilization_(TheCard(), Sysroot()) {}

  void Glance(const Round&, const Sample& sample, Glances& glances) override {
    if (!sample.readings[Metric::kMemoryUsed] || IsResting() || TheCard().IsAsleep()) return;
    const auto regions = RenderNode(TheCard(), Sysroot()).Memory();
    if (!regions) return;
    double used = 0;
    for (const RenderNode::Region& region : *regions) used += region.used;
    glances.NoteMemory("", used, [] { return std::vector<Process>(); });
  }

 private:
  void ReadSensors(const Round& round, const drm::ClientUse& use, Sample& sample) override {
    if (round.slowest == Pace::kRare) {
      gts_ = Gts(TheCard());
      sample.tiles.assign(gts_.TileCount(), {round.Blank()});
    }
    const RenderNode node(TheCard(), Sysroot());
    utilization_.Read(round, node, gts_, use, sample);
    sensors_.Read(round, sample);
    gts_.Read(round, sample);
    if (round.Enabled(Collector::kMemory)) ReadMemory(node, sample);
    round.Read(sample.readings, Metric::kWedged, [&] {
      drm::SetNote(sample, {Metric::kWedged}, node.Obstacle());
      return Exists(TheCard().device + "/survivability_mode") ? 1 : node.Wedged();
    });
    ReadSysman(round, sample);
  }

  void ReadSysman(const Round& round, Sample& sample) {
    if (!sysman_) {
      const auto zero = loader_.Get();
      LevelZeroLoader::Lack lack{Missing::kNotSupported, "Level Zero does not list this GPU."};
      if (!zero) {
        lack = zero.error();
      } else if (const auto found = (*zero)->devices.find(TheCard().pci_address);
                 found != (*zero)->devices.end()) {
        sysman_.emplace(**zero, found->second);
        lack.why.clear();
      }
      drm::SetNote(sample, OnlyInSysman(), lack.why);
      for (const Metric metric : OnlyInSysman()) {
        if (round.Enabled(InfoOf(metric).collector)) sample.readings[metric] = Absent(lack.reason);
      }
    }
    if (sysman_) sysman_->Read(round, sample);
  }

  void LetGo() override {
    utilization_.LetGo();
    sensors_.ForgetCounts();
    sysman_.reset();
  }

  LevelZeroLoader& loader_;
  Gts gts_;
  Sensors sensors_;
  Utilization utilization_;
  std::optional<Sysman> sysman_;
};

class IntelDriver final : public drm::CardDriver {
 public:
  IntelDriver(drm::Roots roots, std::string level_zero_library)
      : CardDriver(Vendor::kIntel, std::move(roots)),
        loader_(std::move(level_zero_library), *this) {}

 private:
  std::expected<std::unique_ptr<Device>, Fault> OpenCard(drm::Opening opening) override {
    return std::make_unique<IntelDevice>(std::move(opening), loader_);
  }

  LevelZeroLoader loader_;
};

}  // namespace

std::unique_ptr<Driver> MakeDriver(drm::Roots roots, std::string level_zero_library) {
  return std::make_unique<IntelDriver>(std::move(roots), std::move(level_zero_library));
}

}  // namespace gpuward::probe::intel
