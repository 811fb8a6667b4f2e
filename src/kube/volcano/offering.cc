#include "kube/volcano/offering.h"

#include <algorithm>

#include "kube/plugin/messages.h"
#include "kube/volcano/annotations.h"
#include "kube/volcano/hook.h"

namespace gpuward::kube::volcano {
namespace {

constexpr double kMebibyte = 1 << 20;

/// Kubelet only counts them, so they belong to no GPU.
Resource Counted(std::int64_t count) {
  Resource resource{.of_gpus = false, .only_counted = true};
  if (count > 0)
    resource.lots.push_back(
        {.id = "",
         .style = Lot::Style::kShort,
         .replicas = static_cast<int>(std::min<std::int64_t>(count, INT32_MAX))});
  return resource;
}

bool Fits(std::int64_t count) {
  return messages::LargestListOf(Counted(count)) <= messages::kLargestForKubelet;
}

/// Sick GPUs count too, so that no recovery can make it fail.
Result<> CheckSize(std::span<const Listed> gpus, const config::VolcanoPolicy& policy) {
  const auto total = [&](int factor) {
    std::int64_t sum = 0;
    for (const Listed& gpu : gpus)
      sum += UnitsOfMemory(*gpu.unit.gpu, policy.memory_scaling, factor);
    return sum;
  };
  if (!Fits(static_cast<std::int64_t>(100 * policy.core_scaling) * std::ssize(gpus)))
    return Fail("kubelet takes no list of so many cores", "lower deviceCoreScaling");
  if (Fits(total(policy.memory_factor))) return {};
  int factor = policy.memory_factor + 1;
  while (!Fits(total(factor))) ++factor;
  return Fail(
      fmt::format("with a gpuMemoryFactor of {}, the {} units of {} do not fit in the 4 MiB that "
                  "kubelet takes",
                  policy.memory_factor, total(policy.memory_factor), policy.memory_name),
      fmt::format(
          "the smallest factor that does is {}; it is the MiB in each unit that pods ask for",
          factor));
}

}  // namespace

std::int64_t UnitsOfMemory(const Gpu& gpu, double scaling, int factor) {
  const auto mebibytes =
      static_cast<std::int64_t>(gpu.sample.readings[Metric::kMemoryTotal].value_or(0) / kMebibyte);
  return static_cast<std::int64_t>(static_cast<double>(mebibytes) * scaling) / factor;
}

Result<std::string> AddResources(std::span<const Listed> gpus, Offer& offer) {
  const config::VolcanoPolicy& policy = offer.volcano;
  TRY(CheckHook(policy));
  TRY(CheckSize(gpus, policy));
  Resource numbers{.of_gpus = false, .of_vgpus = true, .only_counted = true};
  std::multimap<std::optional<int>, Registration> by_minor;
  std::int64_t memory = 0;
  for (const auto& [unit, whole] : gpus) {
    Lot& lot = numbers.lots.emplace_back(whole);
    lot.style = Lot::Style::kSlotted;
    lot.replicas = policy.split_count;
    lot.numa_node.reset();  // It would be that of another GPU than the pod gets.
    const std::int64_t units =
        UnitsOfMemory(*unit.gpu, policy.memory_scaling, policy.memory_factor);
    if (lot.trouble.empty() && units == 0) lot.trouble = "of no known size";
    // The scheduler never looks at a GPU's health.
    if (!lot.trouble.empty()) continue;
    by_minor.emplace(unit.gpu->identity.minor,
                     Registration{unit.Uuid(), policy.split_count, units, unit.gpu->identity.name});
    memory += units;
  }
  offer.vgpus = numbers.lots;
  offer.resources[policy.count_name] = std::move(numbers);
  offer.resources[policy.memory_name] = Counted(memory);
  offer.resources[policy.cores_name] =
      Counted(static_cast<std::int64_t>(100 * policy.core_scaling) * std::ssize(by_minor));

  std::vector<Registration> registrations;
  for (const auto& [minor, registration] : by_minor) registrations.push_back(registration);
  return EncodeRegister(registrations);
}

}  // namespace gpuward::kube::volcano
