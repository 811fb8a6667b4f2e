// Works out which devices the caller of `gpuward run --gpus` can use, and the environment variables
// that confine its command to some of them. Device files are checked, but never opened.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/commands/run/gpu_choice.h"
#include "library/visibility.h"
#include "model/selector.h"

namespace gpuward::cli {

/// Returns the devices that the caller can see and has selected, each with its obstacle. In a job
/// or a pod that has claims, those are only its own devices. All are of the first vendor that has
/// any, so that a program for a busy NVIDIA GPU is never given the integrated GPU beside it.
std::vector<Candidate> FindCandidates(const Node& node, std::span<const Selector> selectors,
                                      const GpuRequest& request,
                                      const library::ProcessEnvironment& environment);

struct VariableChange {
  std::string name;
  std::optional<std::string> value;  ///< If it is empty, the variable is removed.
};

/// Returns the changes after which a program sees the `chosen` candidates and no other GPU.
std::vector<VariableChange> VariablesFor(const Node& node, std::span<const DeviceRef> chosen,
                                         const library::ProcessEnvironment& environment);

}  // namespace gpuward::cli
