#include "probe/amd/driver.h"

#include "base/text/strings.h"
#include "probe/amd/device.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::amd {
namespace {

/// Returns 0 if the card has no unique ID.
drm::SystemResult<std::uint64_t> UniqueIdOf(const drm::Card& card) {
  const drm::SystemResult<std::string> text = drm::ReadText(card.device + "/unique_id");
  if (!text && drm::MissingFor(text.error()) != Missing::kNotSupported)
    return std::unexpected(text.error());
  const std::uint64_t id = ParseUnsigned(text.value_or(""), 16).value_or(0);
  return id == UINT64_MAX ? 0 : id;
}

class AmdDriver final : public drm::CardDriver {
 public:
  explicit AmdDriver(drm::HostPaths paths)
      : CardDriver(Vendor::kAmd, std::move(paths)),
        kfd_{KfdTopology(Sysroot()), KfdProcesses(Sysroot()), *this} {}

 private:
  std::expected<std::unique_ptr<VendorDevice>, GpuFault> OpenCard(
      drm::CardContext context) override {
    // A failed read must not be treated as "no ID". The GPU would get a new identity, and could
    // escape a filter.
    const drm::SystemResult<std::uint64_t> id = UniqueIdOf(context.card);
    if (!id) {
      return std::unexpected(
          GpuFault{FaultKind::kError,
                   FailWithSystemCode(id.error(), "cannot read its unique_id").error().message});
    }
    // ROCm uses the same format. Virtual functions are skipped, because they all report their
    // card's ID.
    if (*id != 0 && !Exists(context.card.device + "/physfn"))
      context.identity.uuid = fmt::format("GPU-{:016x}", *id);
    return MakeDevice(std::move(context), kfd_);
  }

  KfdContext kfd_;
};

}  // namespace

std::unique_ptr<VendorDriver> MakeDriver(drm::HostPaths paths) {
  return std::make_unique<AmdDriver>(std::move(paths));
}

}  // namespace gpuward::probe::amd
