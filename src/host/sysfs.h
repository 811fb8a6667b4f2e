// What the kernel's device core says of PCI devices and DRM cards. None of it enters a GPU's
// driver, so none of it can hang with one or wake a GPU.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuward {

/// An attribute's text without the padding and the newline around it.
std::string_view AttributeText(std::string_view bytes);

/// Empty if it cannot be read.
std::string ReadAttribute(const std::string& path);

/// The value of `KEY=value` in a `uevent` file's text. Empty if there is none.
std::string_view UeventValue(std::string_view uevent, std::string_view key);

/// The kernel driver that is bound to a device. Empty if none is.
std::string DriverOf(const std::string& device);

/// Whether a PCI `class` file's text is a display controller's or, like MI300's, an accelerator's.
inline bool IsGpuClass(std::string_view text) {
  return text.starts_with("0x03") || text.starts_with("0x12");
}

/// N, if `name` is `prefix` and then the number N, as in "card1".
std::optional<int> NumberAfter(std::string_view prefix, std::string_view name);

/// The N of each entry of `directory` that is named `prefix` and N, in rising order.
std::vector<int> NumberedEntries(const std::string& directory, std::string_view prefix);

struct DrmCard {
  int number;
  std::string path;  ///< Its device is under "/device".
};

/// Without those that amdgpu makes for partitions, seven for each GPU.
std::vector<DrmCard> ListDrmCards(const std::string& sysroot);

/// The host bridge and the PCI addresses that lead to a device, its own last. Empty if not known.
std::vector<std::string> PciPathOf(const std::string& sysroot, const std::string& address);

}  // namespace gpuward
