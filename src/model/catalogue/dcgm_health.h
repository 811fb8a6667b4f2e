// Sorts gpuward's findings about a GPU into the systems that DCGM's health watches cover. These
// functions keep no state.
#pragma once

#include <string>
#include <vector>

#include "model/health_checks.h"

namespace gpuward {

struct SystemFinding {
  Health severity;
  std::string code;  ///< The code of gpuward's finding, or empty if there is no such finding.
  std::string message;
};

/// The health of one system of one GPU.
struct SystemHealth {
  Health health = Health::kOk;
  bool checked = false;  ///< If this is false, nothing is known and `health` has no meaning.
  std::vector<SystemFinding> findings = {};
};

/// Returns the health of one system of the GPU, which is null if the node no longer has it. The
/// node's own findings count for every GPU. Findings that fit no other system, such as most Xids,
/// belong to `kDriver`.
SystemHealth CheckSystem(const Node& node, const Gpu* gpu, HealthSystem system);

}  // namespace gpuward
