// Finds GPUs in the kernel's list of DRM (Direct Rendering Manager) cards. Nothing here enters a
// GPU's driver or wakes a GPU, and any thread may use it.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/catalogue/catalogue.h"

namespace gpuward::probe::drm {

/// An AMD or Intel GPU: its identity, and its directories in sysfs.
struct Card {
  /// Returns false once the card is unplugged or unbound. With `check_address`, it also rereads the
  /// PCI address, and so notices if another card has replaced this card.
  bool IsPresent(bool check_address) const;

  bool IsAsleep() const;
  bool MaySleep() const;

  /// Returns whether the GPU is built into an Intel processor. Such a GPU is always device 2 of bus
  /// 0.
  bool IsIntegrated() const { return pci_address.contains(":00:02."); }

  /// Returns how long the card must be unused before the kernel suspends it, or nothing if the
  /// kernel would not suspend it.
  std::optional<std::chrono::milliseconds> SleepDelay() const;

  int number = 0;
  std::optional<int> render_minor;
  DriverInterface driver = DriverInterface::kAmdgpu;
  std::string path;    ///< The card's DRM directory.
  std::string device;  ///< The card's PCI directory.
  std::string pci_address;
  std::string pci_id;
  bool accelerator = false;  ///< The card's PCI class is one that drives no display.
};

/// Returns the vendor's cards whose driver gpuward can read, in PCI order.
std::vector<Card> ListCards(const std::string& sysroot, Vendor vendor);

}  // namespace gpuward::probe::drm
