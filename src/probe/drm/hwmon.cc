#include "probe/drm/hwmon.h"

#include "host/sysfs.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::drm {

Hwmon::Hwmon(const std::string& device, std::string_view name) {
  for (const int number : NumberedEntries(device + "/hwmon", "hwmon")) {
    const std::string directory = fmt::format("{}/hwmon/hwmon{}", device, number);
    const std::string its_name = ReadAttribute(directory + "/name");
    if (directory_.empty() && (its_name == name || its_name.empty())) directory_ = directory;
  }
  constexpr std::string_view kLabel = "_label";
  for (const std::string& file : ListDirectory(directory_)) {
    files_.insert(file);
    if (!file.ends_with(kLabel)) continue;
    labels_[file.substr(0, file.size() - kLabel.size())] =
        ReadText(directory_ + "/" + file).value_or("?");
  }
}

bool Hwmon::IsThere() const { return Exists(directory_); }

std::string Hwmon::Channel(std::string_view type, std::string_view label) const {
  if (label.empty()) {
    const std::string first = fmt::format("{}1", type);
    return labels_.contains(first) ? "" : first;
  }
  for (const auto& [channel, its_label] : labels_) {
    if (its_label == label && NumberAfter(type, channel)) return channel;
  }
  return {};
}

Reading Hwmon::Read(std::string_view channel, std::string_view attribute, UnitScale unit) const {
  const std::string file = fmt::format("{}{}{}", channel, attribute.empty() ? "" : "_", attribute);
  if (!files_.contains(file)) return Absent(Missing::kNotSupported);
  return ReadNumber(directory_ + "/" + file, unit);
}

Reading Hwmon::FastestFan() const {
  constexpr UnitScale kRpm{.max = 60'000};  // The limit is below 0xFFFF, which means "unknown".
  return Combine(Combination::kMax,
                 std::array{Read("fan1", "input", kRpm), Read("fan2", "input", kRpm),
                            Read("fan3", "input", kRpm)});
}

}  // namespace gpuward::probe::drm
