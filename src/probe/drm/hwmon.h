// Reads a card's sensors from the kernel's hwmon directory. Channel numbers differ between cards
// and kernels, so sensors are found by label.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "probe/measure.h"

namespace gpuward::probe::drm {

/// The scales for power and clocks. Their upper limits reject the firmware's "unknown" value (all
/// bits set), which amdgpu scales as if it were a real value.
inline constexpr UnitScale kMicrowatts{1, 1e6, 10'000};
inline constexpr UnitScale kHertz{1, 1, 1e10};

class Hwmon {
 public:
  /// Creates an instance that has no sensors.
  Hwmon() = default;

  /// Finds the device's hwmon directory that has this name. i915 adds other directories for its
  /// tiles.
  Hwmon(const std::string& device, std::string_view name);

  /// Whether the directory exists. The directory's number changes when the driver is bound again,
  /// and the directory can appear later than the card.
  bool IsThere() const;

  /// Returns the channel with this label, such as "temp2" for "temp" and "junction", or empty text
  /// if there is no such channel. An empty label selects the first channel, if that channel has no
  /// label.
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
  std::map<std::string, std::string> labels_;  // The key is the channel.
};

}  // namespace gpuward::probe::drm
