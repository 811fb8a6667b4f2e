#include "probe/drm/card.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "host/sysfs.h"
#include "model/selector.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

std::string AddressIn(std::string_view uevent) {
  return CanonicalPciAddress(UeventValue(uevent, "PCI_SLOT_NAME")).value_or("");
}

bool DrivesDisplay(const Card& card) {
  const std::string connector = fmt::format("card{}-", card.number);
  return std::ranges::any_of(ListDirectory(card.path), [&](const std::string& name) {
    const std::string path = card.path + "/" + name;
    return name.starts_with(connector) && ReadAttribute(path + "/enabled") == "enabled" &&
           ReadAttribute(path + "/dpms") != "Off";
  });
}

/// Returns the driver's default autosuspend delay, for kernels whose sysfs does not show the delay.
std::chrono::milliseconds DefaultSleepDelay(DriverInterface driver) {
  if (driver == DriverInterface::kXe) return 1s;
  return driver == DriverInterface::kI915 ? 10s : 5s;
}

}  // namespace

bool Card::IsPresent(bool check_address) const {
  return Exists(path) &&
         (!check_address || AddressIn(ReadAttribute(device + "/uevent")) == pci_address);
}

bool Card::IsAsleep() const {
  const std::string status(AttributeText(Poll(device + "/power/runtime_status").value_or("")));
  return status == "suspended" || status == "suspending" || status == "resuming";
}

bool Card::MaySleep() const { return ReadAttribute(device + "/power/control") == "auto"; }

std::optional<std::chrono::milliseconds> Card::SleepDelay() const {
  if (!MaySleep() || ReadText(device + "/power/runtime_status") != "active" ||
      DrivesDisplay(*this)) {
    return std::nullopt;
  }
  const auto delay = ParseInteger(ReadAttribute(device + "/power/autosuspend_delay_ms"));
  if (!delay) return DefaultSleepDelay(driver);
  return *delay < 0 ? std::nullopt : std::optional(std::chrono::milliseconds(*delay));
}

std::vector<Card> ListCards(const std::string& sysroot, Vendor vendor) {
  std::vector<Card> cards;
  for (const DrmCard& listed : ListDrmCards(sysroot)) {
    const std::string device = listed.path + "/device";
    const std::optional<DriverInterface> driver = DrmInterfaceNamed(DriverOf(device));
    if (!driver || VendorOf(*driver) != vendor) continue;
    const std::string uevent = ReadAttribute(device + "/uevent");
    const std::string address = AddressIn(uevent);
    if (address.empty() || std::ranges::count(cards, address, &Card::pci_address) > 0) continue;

    constexpr std::uint64_t kAccelerators = 0x12;
    const std::vector<int> render = NumberedEntries(device + "/drm", "renderD");
    cards.push_back({
        .number = listed.number,
        .render_minor = render.empty() ? std::nullopt : std::optional(render.front()),
        .driver = *driver,
        .path = RealPath(listed.path),
        .device = RealPath(device),
        .pci_address = address,
        .pci_id = Lower(UeventValue(uevent, "PCI_ID")),
        .accelerator =
            ParseUnsigned(UeventValue(uevent, "PCI_CLASS"), 16).value_or(0) >> 16 == kAccelerators,
    });
  }
  // A domain can have more than four digits.
  std::ranges::sort(cards, {}, [](const Card& card) {
    return std::pair(card.pci_address.size(), std::string_view(card.pci_address));
  });
  return cards;
}

}  // namespace gpuward::probe::drm
