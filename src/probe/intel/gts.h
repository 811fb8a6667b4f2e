// A card's GTs: the units that have a clock of their own. A tile has one for its cores, and may
// have another for its video engines. i915 and xe keep the same facts under other names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "probe/driver.h"
#include "probe/drm/card.h"

namespace gpuward::probe::intel {

class Gts {
 public:
  Gts() = default;
  explicit Gts(const drm::Card& card);

  /// 0 for a GPU that is one tile.
  int TileCount() const { return tile_count_; }
  std::optional<int> TileOf(int gt) const;

  /// The files, in megahertz, of the range that a GT may run in and of the widest that can be.
  struct Limits {
    std::string low;
    std::string high;
    std::string least;
    std::string most;
  };
  /// Without the GTs that are for video.
  std::vector<Limits> CoreLimits() const;

  /// Clocks and throttle reasons.
  void Read(const RoundPlan& round, Sample& sample) const;

 private:
  /// With the paths of its files.
  struct Gt {
    int number = 0;
    int tile = 0;
    bool media = false;
    std::string actual;
    std::string requested;
    std::string highest;
    std::string throttled;
    std::string reason;  ///< What comes before a reason's name.
  };

  void FindOnI915(const drm::Card& card);
  void FindOnXe(const drm::Card& card);
  void ReadClock(const RoundPlan& round, Sample& sample, Metric metric, std::string Gt::* file) const;
  void ReadThrottling(Readings& readings) const;

  std::vector<Gt> gts_;
  int tile_count_ = 0;
};

}  // namespace gpuward::probe::intel
