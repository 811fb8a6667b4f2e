// Lists and opens the GPUs that are the kernel's DRM cards. The AMD and Intel drivers share this
// code. It is thread-safe.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "probe/drm/device.h"

namespace gpuward::probe::drm {

/// Where the probe finds the host's root directory and the host's /proc.
struct HostPaths {
  std::string sysroot;
  std::string proc_root;
};

class CardDriver : public VendorDriver {
 public:
  GpuList ListGpus() final;
  std::expected<std::unique_ptr<VendorDevice>, GpuFault> Open(int ordinal) final;

  /// Returns the cards that the last call of `ListGpus` found.
  std::vector<Card> Cards();

 protected:
  CardDriver(Vendor vendor, HostPaths paths);

  /// Creates the vendor's device, and must not wake the GPU. The UUID in `context` is derived from
  /// the PCI address.
  virtual std::expected<std::unique_ptr<VendorDevice>, GpuFault> OpenCard(CardContext context) = 0;

  const std::string& Sysroot() const { return sysroot_; }

 private:
  std::string NameOf(const Card& card);

  const Vendor vendor_;
  const std::string sysroot_;
  DescriptorScanner scanner_;
  std::mutex mutex_;
  std::vector<Card> cards_;
  std::map<std::string, std::string> names_;  // The key is the PCI ID.
};

}  // namespace gpuward::probe::drm
