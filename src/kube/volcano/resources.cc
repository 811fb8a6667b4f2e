#include "kube/volcano/resources.h"

#include <algorithm>

#include "kube/plugin/messages.h"
#include "kube/volcano/annotations.h"
#include "kube/volcano/hami_core.h"

namespace gpuward::kube::volcano {
namespace {

constexpr double kMebibyte = 1 << 20;

/// Returns a resource whose IDs are only counted, and belong to no GPU.
OfferedResource Counted(std::int64_t count) {
  OfferedResource resource{.is_gpus = false, .only_counted = true};
  if (count > 0)
    resource.devices.push_back(
        {.id = "",
         .id_style = OfferedDevice::IdStyle::kShort,
         .replicas = static_cast<int>(std::min<std::int64_t>(count, INT32_MAX))});
  return resource;
}

bool Fits(std::int64_t count) {
  return messages::MaxListBytes(Counted(count)) <= messages::kMaxMessageBytes;
}

/// Unhealthy GPUs count too, so that a GPU's recovery cannot make the check fail.
Result<> CheckSize(std::span<const ListedDevice> gpus, const config::VolcanoPolicy& policy) {
  const auto total = [&](int factor) {
    std::int64_t sum = 0;
    for (const ListedDevice& listed : gpus)
      sum += UnitsOfMemory(*listed.device.gpu, policy.memory_scaling, factor);
    return sum;
  };
  if (!Fits(static_cast<std::int64_t>(100 * policy.core_scaling) * std::ssize(gpus)))
    return Fail("the list of cores would be larger than kubelet's limit of 4 MiB",
                "lower deviceCoreScaling");
  if (Fits(total(policy.memory_factor))) return {};
  int factor = policy.memory_factor + 1;
  while (!Fits(total(factor))) ++factor;
  return Fail(
      fmt::format(
          "with a gpuMemoryFactor of {}, the {} units of {} do not fit in kubelet's limit of 4 MiB",
          policy.memory_factor, total(policy.memory_factor), policy.memory_name),
      fmt::format("the smallest factor that fits is {}; the factor is the MiB in each unit that "
                  "pods ask for",
                  factor));
}

}  // namespace

std::int64_t UnitsOfMemory(const Gpu& gpu, double scaling, int factor) {
  const auto mebibytes =
      static_cast<std::int64_t>(gpu.sample.readings[Metric::kMemoryTotal].value_or(0) / kMebibyte);
  return static_cast<std::int64_t>(static_cast<double>(mebibytes) * scaling) / factor;
}

Result<std::string> AddResources(std::span<const ListedDevice> gpus, Offer& offer) {
  const config::VolcanoPolicy& policy = offer.volcano;
  TRY(CheckHamiCore(policy));
  TRY(CheckSize(gpus, policy));
  OfferedResource numbers{.is_gpus = false, .is_vgpu_count = true, .only_counted = true};
  std::multimap<std::optional<int>, RegisteredGpu> by_minor;
  std::int64_t memory = 0;
  for (const auto& [device, whole] : gpus) {
    OfferedDevice& offered = numbers.devices.emplace_back(whole);
    offered.id_style = OfferedDevice::IdStyle::kNumbered;
    offered.replicas = policy.split_count;
    // The NUMA node could be that of a different GPU than the pod gets.
    offered.numa_node.reset();
    const std::int64_t units =
        UnitsOfMemory(*device.gpu, policy.memory_scaling, policy.memory_factor);
    if (offered.why_unhealthy.empty() && units == 0)
      offered.why_unhealthy = "of unknown memory size";
    // The scheduler ignores a GPU's health, so an unhealthy GPU is not registered.
    if (!offered.why_unhealthy.empty()) continue;
    by_minor.emplace(device.gpu->identity.minor, RegisteredGpu{device.Uuid(), policy.split_count,
                                                               units, device.gpu->identity.name});
    memory += units;
  }
  offer.vgpus = numbers.devices;
  offer.resources[policy.count_name] = std::move(numbers);
  offer.resources[policy.memory_name] = Counted(memory);
  offer.resources[policy.cores_name] =
      Counted(static_cast<std::int64_t>(100 * policy.core_scaling) * std::ssize(by_minor));

  std::vector<RegisteredGpu> registrations;
  for (const auto& [minor, registration] : by_minor) registrations.push_back(registration);
  return EncodeRegister(registrations);
}

}  // namespace gpuward::kube::volcano
