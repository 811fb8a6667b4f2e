// A GPU as the kernel's device core lists it. Nothing here enters its driver or wakes it.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/catalogue/catalogue.h"

namespace gpuward::probe::drm {

struct Card {
  /// False once it is unplugged or unbound. A `thorough` look also sees another in its place.
  bool IsPresent(bool thorough) const;

  bool IsAsleep() const;
  bool MaySleep() const;

  /// An Intel processor's own GPU is always device 2 of bus 0.
  bool IsIntegrated() const { return pci_address.contains(":00:02."); }

  /// For how long it must be left alone to fall asleep. None if it would not.
  std::optional<std::chrono::milliseconds> SleepDelay() const;

  int number = 0;
  std::optional<int> render_minor;
  Interface driver = Interface::kAmdgpu;
  std::string path;    ///< Its DRM directory.
  std::string device;  ///< Its PCI directory.
  std::string pci_address;
  std::string pci_id;
  bool accelerator = false;  ///< Of a PCI class that drives no display.
};

/// The vendor's cards that have a driver that can be read, in PCI order.
std::vector<Card> ListCards(const std::string& sysroot, Vendor vendor);

}  // namespace gpuward::probe::drm
