// Builds and writes the spec files of the Container Device Interface (CDI), which tell a container
// runtime what to add to a container for each device. The calls are for one thread at a time.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "base/error.h"
#include "base/system/file.h"
#include "kube/vendors/vendor_support.h"

namespace gpuward::kube::cdi {

/// Returns the name under which `SpecsOf` defines the device.
CdiName NameOf(const DeviceRef& device, const DeviceFiles& files);

/// The JSON text of one spec, and how to write it.
struct SpecFile {
  std::string text;
  /// Whether to leave another program's file of the same name in place.
  bool keeps_foreign_file = false;

  bool operator==(const SpecFile&) const = default;
};

/// The key is the file's name.
using Specs = std::map<std::string, SpecFile>;

/// Returns the specs of the devices, each of which must have an entry in `files_by_uuid`. A
/// vendor's spec replaces another program's file of the same name only if the vendor is in
/// `vendors_without_other_plugin`, which means that gpuward offers the vendor's GPUs and the
/// vendor's own device plugin is not running. Here and below, `hook` is the path of
/// gpuward-cdi-hook on the host, or empty if the hook is not installed.
Specs SpecsOf(std::span<const DeviceRef> devices, const DeviceFilesByUuid& files_by_uuid,
              const HostFilesystem& host, const std::string& hook,
              const std::set<Vendor>& vendors_without_other_plugin);

/// Adds the spec that defines `NvidiaDriverCdiName()`.
void AddDriverSpec(Specs& specs, const HostFilesystem& host, const std::string& hook);

/// Returns the qualified CDI names that kubelet receives when Dynamic Resource Allocation (DRA)
/// allocates the device to a ResourceClaim. The device's own name is first, and the name that adds
/// NVIDIA's driver follows if the device needs that driver. The names stay the same across reboots,
/// whereas card numbers can change.
std::vector<std::string> DraNamesOf(const DeviceRef& device);
/// Adds the spec that defines the `DraNamesOf` these devices.
void AddDraSpec(Specs& specs, std::span<const DeviceRef> devices,
                const DeviceFilesByUuid& files_by_uuid, const HostFilesystem& host,
                const std::string& hook);

/// The directory from which the container runtime reads specs.
class SpecDirectory {
 public:
  explicit SpecDirectory(std::string path) : path_(std::move(path)) {}

  /// Writes each spec that is new, or that another program has changed or removed. Then it removes
  /// the obsolete specs: the files in this directory that have gpuward's annotation and are not in
  /// `specs`.
  Result<> Write(const Specs& specs);

 private:
  Result<> RemoveAllBut(const Specs& specs) const;

  std::string path_;
  std::optional<Specs> written_;
  std::map<std::string, FileStamp> stamps_;
};

}  // namespace gpuward::kube::cdi
