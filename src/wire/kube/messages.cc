#include "wire/kube/messages.h"

#include "wire/tables.h"

namespace gpuward::wire {
namespace {

/// The members of a `Gpu` that an inventory has. A whole `Gpu` is so much larger than its encoding
/// that a long list of them would exceed the reader's limit on memory.
struct StoredGpu {
  Vendor vendor = {};
  std::optional<int> index = {};
  std::optional<int> ordinal = {};
  Identity identity = {};
};

struct StoredInventory {
  std::vector<StoredGpu> present = {};
  std::string sysroot = {};
  std::string device_root = {};
};

}  // namespace

namespace tables {

// The two programs may be of different releases, so only ever append to a list of fields.
template <>
constexpr std::tuple kFields<StoredGpu>{&StoredGpu::vendor, &StoredGpu::index, &StoredGpu::ordinal,
                                        &StoredGpu::identity};
template <>
constexpr std::tuple kFields<StoredInventory>{&StoredInventory::present, &StoredInventory::sysroot,
                                              &StoredInventory::device_root};
template <>
constexpr std::tuple kFields<Owner>{&Owner::kind, &Owner::id, &Owner::pod_namespace,
                                    &Owner::pod_name, &Owner::container_name};
template <>
constexpr std::tuple kFields<Claim>{&Claim::owner, &Claim::partition_uuid, &Claim::memory_bytes,
                                    &Claim::utilization_ratio};
template <>
constexpr std::tuple kFields<PodClaim>{&PodClaim::gpu_uuid, &PodClaim::claim, &PodClaim::workload,
                                       &PodClaim::eviction_limit_bytes};
template <>
constexpr std::tuple kFields<PodClaims>{&PodClaims::format_version, &PodClaims::boot_id,
                                        &PodClaims::written_at, &PodClaims::claims};

}  // namespace tables

std::string Encode(const GpuInventory& inventory) {
  StoredInventory stored{{}, inventory.sysroot, inventory.device_root};
  for (const Gpu& gpu : inventory.present)
    stored.present.push_back({gpu.vendor, gpu.index, gpu.ordinal, gpu.identity});
  return tables::TableWriter().Finish(stored);
}
std::string Encode(const PodClaims& claims) { return tables::TableWriter().Finish(claims); }

std::optional<GpuInventory> DecodeGpuInventory(std::string_view bytes) {
  const std::optional<StoredInventory> stored = tables::ReadRoot<StoredInventory>(bytes);
  if (!stored) return std::nullopt;
  GpuInventory inventory{{}, stored->sysroot, stored->device_root};
  for (const auto& [vendor, index, ordinal, identity] : stored->present)
    inventory.present.push_back({vendor, index, ordinal, identity});
  return inventory;
}

std::optional<PodClaims> DecodePodClaims(std::string_view bytes) {
  std::optional<PodClaims> claims = tables::ReadRoot<PodClaims>(bytes);
  if (claims && claims->format_version != PodClaims::kFormatVersion) return std::nullopt;
  return claims;
}

}  // namespace gpuward::wire
