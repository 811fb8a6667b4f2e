// Which devices a process has been given, by its device files and the vendors' variables, and the
// numbers that their runtimes give them there. It allocates nothing, and opens no device.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "gpuward/gpuward.h"
#include "model/gpu.h"

namespace gpuward::library {

enum class Variable {
  kNvidiaVisible,
  kCudaVisible,
  kCudaOrder,
  kRocrVisible,
  kHipVisible,
  kZeMask,
  kZeHierarchy,
  kZePciOrder,
  kSlurmJob,
  kTorqueJob,
};
constexpr auto WordsOf(Variable) {
  return Words("NVIDIA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",
               "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
               "ZE_FLAT_DEVICE_HIERARCHY", "ZE_ENABLE_PCI_ID_DEVICE_ORDER", "SLURM_JOB_ID",
               "PBS_JOBID");
}

struct Surroundings {
  /// Points into the environment.
  static Surroundings OfThisProcess(const char* sysroot);

  /// Null if it is not set, which differs from empty.
  const char* operator[](Variable name) const { return variables[static_cast<std::size_t>(name)]; }

  std::array<const char*, kWords<Variable>.size()> variables{};
  const char* sysroot = "";  ///< Where `dev` is.
};

/// A GPU, or a partition. In a list, a GPU's partitions come right after it.
struct Seat {
  Vendor vendor = {};
  std::string_view uuid = {};
  std::string_view name = {};
  int nth = -1;    ///< Its GPU's place among the vendor's. -1 if that has vanished.
  int minor = -1;  ///< Of its GPU's /dev/nvidiaN, or of its own render node.
  int tiles = 0;
  int partitions = 0;
  int gpu_instance = -1;  ///< -1 for a GPU.
  int compute_instance = -1;
  bool hollow = false;  ///< In MIG mode with no instance, so that nothing can run on it.

  // What `Survey` finds, as gpuward.h has it.
  bool reachable = true;
  gpuward_visibility visibility = GPUWARD_VISIBLE;
  int ordinal = -1;

  // Its working notes.
  bool named = false;
  int next_ordinal = -1;
};

/// The N of "/dev/dri/renderDN", or -1.
int RenderMinorOf(std::string_view render_node);

/// Gives the variable that has made some seats ambiguous, or "".
const char* Survey(std::span<Seat> seats, const Surroundings& here);

}  // namespace gpuward::library
