#include "usage/diagnosis/wording.h"

#include <fmt/core.h>

namespace gpuward {

std::string DisplayName(const JobGpu& gpu) {
  std::string name = gpu.index ? fmt::format("GPU {}", *gpu.index) : gpu.uuid;
  if (gpu.gpu_instance) name = fmt::format("partition {} of {}", *gpu.gpu_instance, name);
  if (!gpu.node.empty()) name += " of " + gpu.node;
  return gpu.rank ? fmt::format("rank {} ({})", *gpu.rank, name) : name;
}

std::string DisplayName(std::span<const JobGpu> gpus) {
  if (gpus.size() == 1) return DisplayName(gpus[0]);
  if (gpus.size() == 2) return DisplayName(gpus[0]) + " and " + DisplayName(gpus[1]);
  return fmt::format("{} and {} more GPUs", DisplayName(gpus[0]), gpus.size() - 1);
}

std::string Percent(double ratio) { return fmt::format("{:.0f}%", 100 * ratio); }

}  // namespace gpuward
