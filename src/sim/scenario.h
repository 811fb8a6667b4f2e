// Scenarios: simulated nodes, written in YAML. docs/simulator.md gives the format.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "sim/state.h"

namespace gpuward::sim {

struct BuiltInScenario {
  /// The comment on its first line.
  std::string_view Description() const { return text.substr(2, text.find('\n') - 2); }

  std::string_view name;
  std::string_view text;
};

std::span<const BuiltInScenario> BuiltInScenarios();

/// A built-in scenario's text, or a file's if the name has a "/" or a "." in it.
Result<std::string> ScenarioText(const std::string& name);

Result<std::unique_ptr<SimState>> ParseScenario(std::string_view text, const std::string& name);

}  // namespace gpuward::sim
