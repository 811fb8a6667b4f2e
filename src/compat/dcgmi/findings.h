// gpuward's findings on a GPU, sorted into the systems that DCGM watches.
#pragma once

#include <string>
#include <vector>

#include "base/enum_words.h"
#include "compat/dcgmi/entities.h"

namespace gpuward::compat::dcgmi {

/// The group file holds these words.
enum class System { kPcie, kLink, kMemory, kThermal, kPower, kDriver };
constexpr auto WordsOf(System) {
  return Words("pcie", "nvlink", "memory", "thermal", "power", "driver");
}

struct Finding {
  Health health = Health::kOk;
  bool checked = false;  ///< If not, nothing is known, and `health` means nothing.
  std::vector<std::string> messages = {};
};

/// An instance has its GPU's health. What fits no other system, such as most Xids, is the driver's.
Finding Examine(const Node& node, const Entity& entity, System system);

/// "Healthy", "Warning" or "Failure".
std::string HealthWord(Health health);

}  // namespace gpuward::compat::dcgmi
