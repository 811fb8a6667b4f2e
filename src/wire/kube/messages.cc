#include "wire/kube/messages.h"

#include "wire/tables.h"

namespace gpuward::wire {
namespace tables {

// The two programs may be of different releases, so only ever append to a list of fields.
template <>
constexpr std::tuple kFields<Gpu>{&Gpu::vendor, &Gpu::index, &Gpu::ordinal, &Gpu::identity};
template <>
constexpr std::tuple kFields<GpuInventory>{&GpuInventory::present, &GpuInventory::sysroot,
                                           &GpuInventory::device_root};
template <>
constexpr std::tuple kFields<Owner>{&Owner::kind, &Owner::id, &Owner::pod_namespace,
                                    &Owner::pod_name, &Owner::container_name};
template <>
constexpr std::tuple kFields<Claim>{&Claim::owner, &Claim::partition_uuid, &Claim::memory_bytes,
                                    &Claim::utilization_ratio};
template <>
constexpr std::tuple kFields<PodClaim>{&PodClaim::gpu_uuid, &PodClaim::claim};
template <>
constexpr std::tuple kFields<PodClaims>{&PodClaims::format_version, &PodClaims::boot_id,
                                        &PodClaims::written_at, &PodClaims::claims};

}  // namespace tables

std::string Encode(const GpuInventory& inventory) {
  return tables::TableWriter().Finish(inventory);
}
std::string Encode(const PodClaims& claims) { return tables::TableWriter().Finish(claims); }

std::optional<GpuInventory> DecodeGpuInventory(std::string_view bytes) {
  return tables::ReadRoot<GpuInventory>(bytes);
}

std::optional<PodClaims> DecodePodClaims(std::string_view bytes) {
  std::optional<PodClaims> claims = tables::ReadRoot<PodClaims>(bytes);
  if (claims && claims->format_version != PodClaims::kFormatVersion) return std::nullopt;
  return claims;
}

}  // namespace gpuward::wire
