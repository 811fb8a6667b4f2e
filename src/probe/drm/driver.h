// What the AMD and Intel drivers share: their GPUs are the kernel's DRM cards.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "probe/drm/device.h"

namespace gpuward::probe::drm {

struct HostPaths {
  std::string sysroot;
  std::string proc_root;
};

class CardDriver : public VendorDriver {
 public:
  GpuList ListGpus() final;
  std::expected<std::unique_ptr<VendorDevice>, Fault> Open(int ordinal) final;

  /// As of the last census.
  std::vector<Card> Cards();

 protected:
  CardDriver(Vendor vendor, HostPaths paths);

  /// The UUID is one made from the PCI address. This must not wake the GPU.
  virtual std::expected<std::unique_ptr<VendorDevice>, Fault> OpenCard(CardContext context) = 0;

  const std::string& Sysroot() const { return sysroot_; }

 private:
  std::string NameOf(const Card& card);

  const Vendor vendor_;
  const std::string sysroot_;
  DescriptorScanner scanner_;
  std::mutex mutex_;
  std::vector<Card> cards_;
  std::map<std::string, std::string> names_;  // By PCI ID.
};

}  // namespace gpuward::probe::drm
