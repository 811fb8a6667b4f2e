// What PCI itself says of a card.
#pragma once

#include <string>
#include <string_view>

#include "probe/driver.h"
#include "probe/drm/card.h"

namespace gpuward::probe::drm {

/// The generation and width of its link to the host. Reading them wakes the card.
void ReadLink(const Card& card, const RoundPlan& round, Readings& readings);

/// Its NUMA node and CPUs.
void ReadLocality(const Card& card, GpuTopology& wiring);

/// The device's name in the text of a pci.ids file, for an ID such as "8086:56a5". Empty if none.
std::string_view NameIn(std::string_view pci_ids, std::string_view pci_id);

/// Likewise, from the first such file that has it: under the sysroot, or else this system's own.
std::string LookUpName(const std::string& sysroot, std::string_view pci_id);

}  // namespace gpuward::probe::drm
