#include "host/sysfs.h"

#include <algorithm>
#include <charconv>

#include "base/system/file.h"
#include "base/text/strings.h"

namespace gpuward {

std::string_view AttributeText(std::string_view bytes) {
  return Trim(bytes.substr(0, bytes.find('\0')));
}

std::string ReadAttribute(const std::string& path) {
  constexpr std::size_t kMaxAttributeBytes = 65536;
  return std::string(AttributeText(ReadFile(path, kMaxAttributeBytes).value_or("")));
}

std::string_view UeventValue(std::string_view uevent, std::string_view key) {
  for (const std::string_view line : Split(uevent, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals == key.size() && line.starts_with(key)) return Trim(line.substr(equals + 1));
  }
  return {};
}

std::string DriverOf(const std::string& device) {
  const std::string link = LinkTarget(device + "/driver");
  if (!link.empty()) return link.substr(link.rfind('/') + 1);
  return std::string(UeventValue(ReadAttribute(device + "/uevent"), "DRIVER"));
}

std::optional<int> NumberAfter(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix)) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), number);
  if (error != std::errc{} || end != name.end() || number < 0) return std::nullopt;
  return number;
}

std::vector<int> NumberedEntries(const std::string& directory, std::string_view prefix) {
  std::vector<int> numbers;
  ForEachEntry(directory, [&](std::string_view name) {
    if (const auto number = NumberAfter(prefix, name)) numbers.push_back(*number);
  });
  std::ranges::sort(numbers);
  return numbers;
}

std::vector<DrmCard> ListDrmCards(const std::string& sysroot) {
  const std::string directory = sysroot + "/sys/class/drm";
  std::vector<DrmCard> cards;
  for (const int number : NumberedEntries(directory, "card")) {
    std::string path = fmt::format("{}/card{}", directory, number);
    if (!LinkTarget(path).contains("/amdgpu_xcp")) cards.push_back({number, std::move(path)});
  }
  return cards;
}

std::vector<std::string> PciPathOf(const std::string& sysroot, const std::string& address) {
  const std::string link = LinkTarget(fmt::format("{}/sys/bus/pci/devices/{}", sysroot, address));
  const std::vector<std::string_view> parts = Split(link, '/');
  const auto host_bridge = std::ranges::find_if(
      parts, [](std::string_view part) { return part.starts_with("pci") && part.contains(':'); });
  return {host_bridge, parts.end()};
}

}  // namespace gpuward
