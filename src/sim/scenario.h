// Parses scenarios, which describe simulated nodes in YAML. docs/simulator.md explains the format.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "sim/state.h"

namespace gpuward::sim {

struct BuiltInScenario {
  /// Returns the comment on the scenario's first line.
  std::string_view Description() const { return text.substr(2, text.find('\n') - 2); }

  std::string_view name;
  std::string_view text;
};

std::span<const BuiltInScenario> BuiltInScenarios();

/// Returns a built-in scenario's text, or a file's text if the name contains "/" or ".".
Result<std::string> ScenarioText(const std::string& name);

Result<std::unique_ptr<SimState>> ParseScenario(std::string_view text, const std::string& name);

}  // namespace gpuward::sim
