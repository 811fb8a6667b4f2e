#include "kube/offer/unit.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text/strings.h"

namespace gpuward::kube {

bool Unit::Overlaps(const Unit& other) const {
  if (gpu != other.gpu) return IsFunctionOf(*gpu, *other.gpu) || IsFunctionOf(*other.gpu, *gpu);
  return partition == nullptr || other.partition == nullptr || partition == other.partition;
}

bool IsFunctionOf(const Gpu& function, const Gpu& card) {
  const std::string_view address = AttributeOf(function, "physical_function");
  return !address.empty() && address == card.identity.pci_address;
}

std::string Unit::Name() const {
  std::string name = gpu->index
                         ? DisplayName(*gpu)
                         : fmt::format("{} at {}", gpu->identity.name, gpu->identity.pci_address);
  if (partition) name += fmt::format(" ({} {})", partition->profile, partition->gpu_instance);
  return name;
}

std::string Unit::DraName() const {
  std::string name = Lower(Uuid().substr(0, 63));
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return name;
}

std::vector<Unit> UnitsOf(const Gpu& gpu) {
  std::vector<Unit> units;
  units.reserve(gpu.sample.partitions.size() + 1);
  for (const Partition& partition : gpu.sample.partitions) units.push_back({&gpu, &partition});
  units.push_back({&gpu});
  return units;
}

std::string TroubleOf(const Gpu& gpu) {
  if (gpu.allocation != Allocation::kUnavailable) return {};
  if (gpu.health > Health::kWarning) {
    const auto worst = std::ranges::max_element(gpu.reasons, {}, &HealthReason::severity);
    if (worst == gpu.reasons.end()) return std::string(Word(gpu.health));
    return fmt::format("{}: {}", Word(gpu.health), worst->message);
  }
  if (IsDetached(gpu)) return "detached";
  return fmt::format("in the compute mode {}",
                     Word(gpu.sample.compute_mode.value_or(ComputeMode::kUnknown)));
}

}  // namespace gpuward::kube
