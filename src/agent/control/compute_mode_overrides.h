// The compute modes that batch jobs have set for as long as they run, and the format of the file
// that keeps them across a restart of the agent.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gpuward::agent {

/// A job has changed one GPU's compute mode, which is to be restored when the job ends.
struct ComputeModeOverride {
  bool operator==(const ComputeModeOverride&) const = default;

  std::string original_mode;
  std::string job_mode;
  std::string job;        ///< The job's ID.
  bool restored = false;  ///< The command that restores the mode has ended. This is not stored.
};

/// The key is the GPU's UUID.
using ComputeModeOverrides = std::map<std::string, ComputeModeOverride>;

/// Parses the file's text. It skips damaged lines, and returns no overrides if the text is in
/// another version of the format.
ComputeModeOverrides ParseComputeModeOverrides(std::string_view text);
std::string FormatComputeModeOverrides(const ComputeModeOverrides& overrides);

}  // namespace gpuward::agent
