// Reads the clocks and throttle reasons of an Intel card's GTs. A GT is a part of the GPU that has
// its own clock. A tile has one GT for its cores, and may have another for its video engines. i915
// and xe report the same values under different file names.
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

  /// Returns 0 for a GPU that has a single tile.
  int TileCount() const { return tile_count_; }
  std::optional<int> TileOf(int gt) const;

  /// The paths of four files that hold megahertz: the GT's current range, and its widest possible
  /// range.
  struct Limits {
    std::string low;
    std::string high;
    std::string min;
    std::string max;
  };
  /// Returns the files of every GT except the video GTs.
  std::vector<Limits> CoreLimits() const;

  /// Reads the clocks and the throttle reasons.
  void Read(const RoundPlan& round, Sample& sample) const;

 private:
  /// One GT, with the paths of its files.
  struct Gt {
    int number = 0;
    int tile = 0;
    bool media = false;
    std::string actual;
    std::string requested;
    std::string highest;
    std::string throttled;
    std::string reason;  ///< The path of a reason's file is this prefix and the reason's name.
  };

  void FindOnI915(const drm::Card& card);
  void FindOnXe(const drm::Card& card);
  void ReadClock(const RoundPlan& round, Sample& sample, Metric metric,
                 std::string Gt::* file) const;
  void ReadThrottling(Readings& readings) const;

  std::vector<Gt> gts_;
  int tile_count_ = 0;
};

}  // namespace gpuward::probe::intel
