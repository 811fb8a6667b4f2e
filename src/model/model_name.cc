#include "model/model_name.h"

#include <fmt/core.h>

namespace gpuward {

std::string ShortModelName(std::string_view name) {
  if (name.starts_with("NVIDIA ")) name.remove_prefix(7);
  if (const std::size_t open = name.rfind('[');
      name.ends_with(']') && open != std::string_view::npos) {
    name = name.substr(open + 1, name.size() - open - 2);
  }
  if (constexpr std::string_view kIntelPrefix = "Data Center GPU "; name.starts_with(kIntelPrefix))
    name.remove_prefix(kIntelPrefix.size());
  return name.empty() ? "-" : std::string(name);
}

std::string PartitionName(std::string_view partition_uuid, int gpu_instance) {
  return fmt::format("{} {}", partition_uuid.starts_with("MIG-") ? "MIG" : "XCP", gpu_instance);
}

}  // namespace gpuward
