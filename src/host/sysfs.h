// Reads what the kernel's device core knows about PCI devices and DRM cards. The device core
// answers without calling a GPU's driver, so these reads cannot hang in a driver or wake a GPU.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuward {

/// Removes the padding and the newline from the bytes of a sysfs attribute.
std::string_view AttributeText(std::string_view bytes);

/// Returns the attribute's text, or an empty string if the file cannot be read.
std::string ReadAttribute(const std::string& path);

/// Returns the value of `KEY=value` in a `uevent` file's text, or an empty string if there is none.
std::string_view UeventValue(std::string_view uevent, std::string_view key);

/// Returns the name of the kernel driver that is bound to the device in this sysfs directory, or an
/// empty string if no driver is bound.
std::string DriverOf(const std::string& device);

/// Whether the text of a PCI `class` file means a display controller or an accelerator. Some GPUs,
/// such as MI300, call themselves accelerators.
inline bool IsGpuClass(std::string_view text) {
  return text.starts_with("0x03") || text.starts_with("0x12");
}

/// Returns N if `name` is `prefix` followed by the number N, as in "card1".
std::optional<int> NumberAfter(std::string_view prefix, std::string_view name);

/// Returns the `NumberAfter` of each entry in the directory that has one, in ascending order.
std::vector<int> NumberedEntries(const std::string& directory, std::string_view prefix);

/// A GPU as the kernel's Direct Rendering Manager (DRM) lists it. `number` is the N of cardN.
struct DrmCard {
  int number;
  std::string path;  ///< The card's sysfs directory. Its PCI device is at `path + "/device"`.
};

/// Lists the DRM cards. The list leaves out the seven extra cards that amdgpu creates for each
/// GPU's partitions.
std::vector<DrmCard> ListDrmCards(const std::string& sysroot);

/// Returns the host bridge, then the address of each port on the way to the device, and then the
/// device's own address. The list is empty if sysfs does not have the device.
std::vector<std::string> PciPathOf(const std::string& sysroot, const std::string& address);

}  // namespace gpuward
