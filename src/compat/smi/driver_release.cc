#include "compat/smi/driver_release.h"

#include "library/list_parsing.h"

namespace gpuward::compat::smi {

DriverRelease ReleaseOf(const DeviceListing& listing) {
  std::string_view version = listing.Version("driver_version");
  const auto next_number = [&] {
    const int number = library::LeadingNumber(library::ConsumeUntil(version, '.'));
    return static_cast<std::uint16_t>(std::clamp(number, 0, UINT16_MAX));
  };
  const DriverRelease release{next_number(), next_number()};
  return release.branch > 0 && IsNvidia(*listing.Entries().front().device) ? release
                                                                           : kDefaultRelease;
}

std::string NameIn(DriverRelease release, std::string_view name) {
  if (release.branch < 535 && library::ConsumePrefix(name, "clocks_event_"))
    return "clocks_throttle_" + std::string(name);
  return std::string(name);
}

}  // namespace gpuward::compat::smi
