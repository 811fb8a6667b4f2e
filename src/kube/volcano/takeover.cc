#include "kube/volcano/takeover.h"

#include <algorithm>
#include <cmath>

#include "base/text/strings.h"
#include "kube/apiserver/json.h"
#include "kube/dra/description.h"
#include "kube/volcano/annotations.h"
#include "kube/volcano/resources.h"

namespace gpuward::kube::volcano {
namespace {

/// How many units the node shows for some of its GPUs, and where it shows that.
struct AdvertisedMemory {
  std::string source;
  std::int64_t units = 0;
  std::vector<const Gpu*> gpus = {};

  std::int64_t UnitsWith(double scaling, int factor) const {
    std::int64_t sum = 0;
    for (const Gpu* gpu : gpus) sum += UnitsOfMemory(*gpu, scaling, factor);
    return sum;
  }

  /// A GPU's size varies by a percent or so with the driver's version.
  bool Agrees(double scaling, int factor) const {
    return std::abs(UnitsWith(scaling, factor) - units) <= units / 50;
  }
};

AdvertisedMemory FromAnnotation(const DocumentValue& node, std::span<const Gpu* const> gpus) {
  AdvertisedMemory advertised{fmt::format("annotation {}", kRegister)};
  for (const RegisteredGpu& entry :
       DecodeRegister(At(node, {"metadata", "annotations", kRegister}).text)) {
    const auto gpu =
        std::ranges::find(gpus, entry.uuid, [](const Gpu* g) { return g->identity.uuid; });
    if (gpu == gpus.end() || entry.memory_units <= 0) continue;
    // A GPU that is down has no known size. It counts only if no other GPU has a known size.
    const bool has_size = UnitsOfMemory(**gpu, 1, 1) > 0;
    if (!has_size && advertised.units > 0) continue;
    if (advertised.UnitsWith(1, 1) == 0) advertised = {advertised.source};
    advertised.units += entry.memory_units;
    advertised.gpus.push_back(*gpu);
  }
  return advertised;
}

/// Kubelet zeroes the allocatable as soon as a plugin has gone, and the capacity 5 minutes later.
AdvertisedMemory FromStatus(const DocumentValue& node, std::span<const Gpu* const> gpus,
                            const std::string& resource) {
  for (const std::string_view field : {"allocatable", "capacity"}) {
    const double units = dra::ReadQuantity(At(node, {"status", field, resource}).text).value_or(0);
    if (units >= 1 && units <= INT32_MAX)
      return {
          fmt::format("{} {}", field, resource), std::llround(units), {gpus.begin(), gpus.end()}};
  }
  return {};
}

}  // namespace

Result<> CheckMemoryFactor(const DocumentValue& node, std::span<const Gpu* const> gpus,
                           const config::VolcanoPolicy& policy) {
  AdvertisedMemory advertised = FromAnnotation(node, gpus);
  if (advertised.units == 0) advertised = FromStatus(node, gpus, policy.memory_name);
  // Volcano's plugin ignores deviceMemoryScaling.
  if (advertised.units == 0 || advertised.Agrees(1, policy.memory_factor)) return {};
  const std::int64_t mebibytes = advertised.UnitsWith(1, 1);
  if (mebibytes == 0)
    return Fail(fmt::format("no GPU's size is known, so the node's {} cannot be checked yet",
                            advertised.source));

  const auto factor = static_cast<int>(
      std::max<std::int64_t>(1, (mebibytes + advertised.units / 2) / advertised.units));
  const bool is_other_factor = advertised.Agrees(1, factor);
  // Only gpuward scales the memory, so this is from an earlier installation with the same config.
  if (!is_other_factor && advertised.Agrees(policy.memory_scaling, policy.memory_factor)) return {};
  const std::string adopt = is_other_factor
                                ? fmt::format("gpuMemoryFactor: {}", factor)
                                : "gpuMemoryFactor to the --gpu-memory-factor of Volcano's plugin";
  return Fail(fmt::format("the node's {} has {} units for {} MiB, but a gpuMemoryFactor of {} "
                          "makes that {} units, so every pod's {} would change its meaning",
                          advertised.source, advertised.units, mebibytes, policy.memory_factor,
                          advertised.UnitsWith(1, policy.memory_factor), policy.memory_name),
              fmt::format("set {} in the ConfigMap volcano-vgpu-device-config; if the change is "
                          "meant, remove the node's annotation {} and wait up to 5 minutes",
                          adopt, kRegister));
}

}  // namespace gpuward::kube::volcano
