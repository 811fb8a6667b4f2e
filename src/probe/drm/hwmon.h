// A card's sensors. Their numbers differ between cards and kernels, so they are found by label.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "probe/measure.h"

namespace gpuward::probe::drm {

/// amdgpu scales the firmware's "all ones" like any value, which these limits catch.
inline constexpr UnitScale kMicrowatts{1, 1e6, 10'000};
inline constexpr UnitScale kHertz{1, 1, 1e10};

class Hwmon {
 public:
  /// Has no sensors.
  Hwmon() = default;

  /// The device's hwmon that has this name. i915 adds others for its tiles.
  Hwmon(const std::string& device, std::string_view name);

  /// Its number changes when the driver is bound anew, and it can come after the card does.
  bool IsThere() const;

  /// Such as "temp2", for "temp" and "junction". Empty if there is none. The empty label means the
  /// first channel, provided that it has no label.
  std::string Channel(std::string_view type, std::string_view label) const;

  Reading Read(std::string_view channel, std::string_view attribute, UnitScale unit = {}) const;
  Reading Temperature(std::string_view channel, std::string_view attribute = "input") const {
    return Read(channel, attribute, Celsius(1000));
  }
  Reading PowerLimit(std::string_view channel, std::string_view attribute) const {
    return NonZero(Read(channel, attribute, kMicrowatts));
  }

  Reading FastestFan() const;

  std::string PathOf(std::string_view channel, std::string_view attribute) const {
    return directory_ + "/" + std::string(channel) + "_" + std::string(attribute);
  }

 private:
  std::string directory_;
  std::set<std::string> files_;
  std::map<std::string, std::string> labels_;  // By channel.
};

}  // namespace gpuward::probe::drm
