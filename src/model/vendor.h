// The GPU vendors, and the one table of how they differ. Code outside a vendor's own folder asks
// for a trait, and does not compare vendors. This header needs nothing of the C++ runtime.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/enum_names.h"

namespace gpuward {

/// Snapshots store these numbers, so add new vendors at the end. GPUs are indexed in this order.
enum class Vendor : std::uint8_t { kNvidia, kAmd, kIntel };
constexpr auto EnumNamesOf(Vendor) { return NameList("nvidia", "amd", "intel"); }

/// How a vendor's GPU can be divided into devices that are handed out separately.
enum class Partitioning : std::uint8_t {
  kNone,
  kMig,                ///< MIG instances, which share their GPU's device file.
  kComputePartitions,  ///< Partitions that each have a DRM render node.
};

/// Which of a GPU's processes are cheap enough to list in the memory samples between rounds. The
/// other processes appear only in fdinfo, which is read once in each round.
enum class FastProcessListing : std::uint8_t { kNone, kComputeOnly, kAll };

/// One vendor's row in the table. No member has a default, so the compiler rejects a row that
/// leaves one out.
struct VendorTraits {
  std::string_view name;           ///< The name that messages use.
  std::string_view pci_vendor_id;  ///< As sysfs writes it.
  /// The GPUs are the kernel's DRM cards: they have render nodes, and can be suspended when idle.
  bool uses_drm;
  /// The GPUs are read through NVML, and have /dev/nvidiaN files.
  bool uses_nvml;
  /// `gpuward diag` runs its kernels through CUDA. For the other vendors it uses OpenCL.
  bool runs_cuda;
  FastProcessListing fast_process_listing;
  /// A process's own utilization includes its compute work. AMD's compute queues bypass fdinfo.
  bool process_utilization_covers_compute;
  Partitioning partitioning;
  bool has_compute_mode;
  bool reports_xids;
  /// The energy counter restarts only when the GPU is reset or its driver is loaded again, so a
  /// lower value proves that one of those happened. Other vendors' counters also wrap.
  bool energy_counter_shows_reset;
  /// The vendor's PCI devices of the class "accelerator" are GPUs. Others' are NPUs and the like.
  bool accelerators_are_gpus;
  /// The driver resets a GPU together with all the GPUs that have links to it.
  bool resets_linked_gpus;
};

/// Returns the vendor's traits. The compiler rejects a vendor that has no row here.
constexpr VendorTraits TraitsOf(Vendor vendor) {
  switch (vendor) {
    case Vendor::kNvidia:
      return {
          .name = "NVIDIA",
          .pci_vendor_id = "0x10de",
          .uses_drm = false,
          .uses_nvml = true,
          .runs_cuda = true,
          .fast_process_listing = FastProcessListing::kAll,
          .process_utilization_covers_compute = true,
          .partitioning = Partitioning::kMig,
          .has_compute_mode = true,
          .reports_xids = true,
          .energy_counter_shows_reset = true,
          .accelerators_are_gpus = false,
          .resets_linked_gpus = false,
      };
    case Vendor::kAmd:
      return {
          .name = "AMD",
          .pci_vendor_id = "0x1002",
          .uses_drm = true,
          .uses_nvml = false,
          .runs_cuda = false,
          .fast_process_listing = FastProcessListing::kComputeOnly,
          .process_utilization_covers_compute = false,
          .partitioning = Partitioning::kComputePartitions,
          .has_compute_mode = false,
          .reports_xids = false,
          .energy_counter_shows_reset = false,
          .accelerators_are_gpus = true,
          .resets_linked_gpus = true,
      };
    case Vendor::kIntel:
      return {
          .name = "Intel",
          .pci_vendor_id = "0x8086",
          .uses_drm = true,
          .uses_nvml = false,
          .runs_cuda = false,
          .fast_process_listing = FastProcessListing::kNone,
          .process_utilization_covers_compute = true,
          .partitioning = Partitioning::kNone,
          .has_compute_mode = false,
          .reports_xids = false,
          .energy_counter_shows_reset = false,
          .accelerators_are_gpus = false,
          .resets_linked_gpus = false,
      };
  }
  return {};
}

}  // namespace gpuward
