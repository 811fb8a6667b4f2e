#include "probe/drm/driver.h"

#include <sys/utsname.h>

#include <set>

#include "base/text/strings.h"
#include "host/sysfs.h"
#include "probe/drm/kernel.h"
#include "probe/drm/pci.h"
#include "uapi/calls.h"

namespace gpuward::probe::drm {
namespace {

/// A driver that ships with the kernel has no version of its own, so the kernel's version is used.
std::string VersionOf(const std::string& sysroot, DriverInterface driver) {
  std::string own =
      ReadAttribute(fmt::format("{}/sys/module/{}/version", sysroot, EnumName(driver)));
  if (!own.empty()) return own;
  utsname kernel{};
  uname(&kernel);
  return kernel.release;
}

}  // namespace

CardDriver::CardDriver(Vendor vendor, HostPaths paths)
    : vendor_(vendor), sysroot_(std::move(paths.sysroot)), scanner_(std::move(paths.proc_root)) {}

VendorDriver::GpuList CardDriver::ListGpus() {
  std::vector<Card> cards = ListCards(sysroot_, vendor_);
  std::set<std::string> versions;
  for (const Card& card : cards) versions.insert(VersionOf(sysroot_, card.driver));
  GpuList gpu_list{{.vendor = vendor_,
                    .state = DriverState::kOk,
                    .version = Join(versions, ", "),
                    .simulation = ReadAttribute(sysroot_ + uapi::kSimulationFile)},
                   static_cast<int>(cards.size())};
  for (const Card& card : cards) gpu_list.fingerprint += card.pci_address + card.pci_id;
  const std::scoped_lock lock(mutex_);
  cards_ = std::move(cards);
  return gpu_list;
}

std::expected<std::unique_ptr<VendorDevice>, GpuFault> CardDriver::Open(int ordinal) {
  const std::vector<Card> cards = Cards();
  if (ordinal >= std::ssize(cards) || !cards[ordinal].IsPresent(true)) {
    return std::unexpected(GpuFault{FaultKind::kLost, "the kernel no longer lists the card"});
  }
  const Card& card = cards[ordinal];
  Identity identity{"", NameOf(card), card.pci_address, card.pci_id, card.number};
  identity.uuid = UuidFromPci(identity);
  return OpenCard({card, std::move(identity), sysroot_, scanner_});
}

std::vector<Card> CardDriver::Cards() {
  const std::scoped_lock lock(mutex_);
  return cards_;
}

std::string CardDriver::NameOf(const Card& card) {
  const std::string_view vendor = TraitsOf(vendor_).name;
  std::unique_lock lock(mutex_);
  const auto [listed, fresh] = names_.try_emplace(card.pci_id);
  if (fresh) listed->second = LookUpName(sysroot_, card.pci_id);
  if (!listed->second.empty()) return fmt::format("{} {}", vendor, listed->second);
  lock.unlock();
  // The card is newer than pci.ids. AMD's data-centre cards report their own names.
  const std::string own = ReadText(card.device + "/product_name").value_or("");
  return own.empty() ? fmt::format("{} GPU {}", vendor, card.pci_id) : own;
}

}  // namespace gpuward::probe::drm
