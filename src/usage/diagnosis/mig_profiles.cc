#include "usage/diagnosis/mig_profiles.h"

#include <array>
#include <cmath>

namespace gpuward {
namespace {

/// These GPUs have seven slices of compute and eight of memory.
struct ProfileSize {
  int compute_slices;
  int memory_slices;
};
constexpr std::array<ProfileSize, 5> kSizes{{{1, 1}, {1, 2}, {2, 2}, {3, 4}, {4, 4}}};

struct MigModel {
  std::string_view word;  // A part of the model's name.
  double gibibytes;       // The memory that the driver reports, to within a few percent.
  std::array<std::string_view, kSizes.size()> profiles;
};

// The names are those of NVIDIA's MIG User Guide.
constexpr std::array<MigModel, 6> kModels{{
    {" A100", 40, {"1g.5gb", "1g.10gb", "2g.10gb", "3g.20gb", "4g.20gb"}},
    {" A100", 80, {"1g.10gb", "1g.20gb", "2g.20gb", "3g.40gb", "4g.40gb"}},
    {" H100", 80, {"1g.10gb", "1g.20gb", "2g.20gb", "3g.40gb", "4g.40gb"}},
    {" H100 NVL", 94, {"1g.12gb", "1g.24gb", "2g.24gb", "3g.47gb", "4g.47gb"}},
    {" H200", 140, {"1g.18gb", "1g.35gb", "2g.35gb", "3g.71gb", "4g.71gb"}},
    {" B200", 179, {"1g.23gb", "1g.45gb", "2g.45gb", "3g.90gb", "4g.90gb"}},
}};

// An instance gets a little less than its slices' share of the memory and of the SMs.
constexpr double kUsableMemory = 0.91;
constexpr double kUsableSms = 0.84;

}  // namespace

std::optional<std::string_view> SmallestMigProfile(std::string_view model,
                                                   double memory_total_bytes, GpuNeeds needs) {
  for (const MigModel& known : kModels) {
    if (!model.contains(known.word) ||
        std::abs(memory_total_bytes / (1 << 30) / known.gibibytes - 1) > 0.03)
      continue;
    for (std::size_t i = 0; i < kSizes.size(); ++i) {
      if (needs.memory_bytes <= kUsableMemory * memory_total_bytes * kSizes[i].memory_slices / 8 &&
          needs.share_of_sms <= kUsableSms * kSizes[i].compute_slices / 7)
        return known.profiles[i];
    }
  }
  return std::nullopt;
}

}  // namespace gpuward
