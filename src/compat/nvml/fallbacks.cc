// Defines a weak fallback for every NVML function. The fallbacks refuse the functions that change a
// GPU, and the functions that ask for data that the agent does not publish.

#include "compat/nvml/front.h"

namespace gpuward::nvml {
namespace {

constexpr Return RefusalOf(std::string_view name) {
  const bool changes =
      name.starts_with("DeviceSet") || name.contains("Reset") || name.contains("Clear");
  return changes ? Return::kNoPermission : Return::kNotSupported;
}

}  // namespace

#define GPUWARD_REFUSE(name, parameters)          \
  [[gnu::weak]] Return nvml##name parameters {    \
    constexpr Return kRefusal = RefusalOf(#name); \
    return kRefusal;                              \
  }
GPUWARD_NVML_FUNCTIONS(GPUWARD_REFUSE)
GPUWARD_NVML_FRONT_FUNCTIONS(GPUWARD_REFUSE)

}  // namespace gpuward::nvml
