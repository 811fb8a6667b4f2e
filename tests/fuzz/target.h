// A parser under libFuzzer, and what the targets share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/node.h"

namespace gpuward::fuzz {

struct Target {
  std::string_view name;
  /// Checks the parser's properties on any bytes, and tells whether it accepted them.
  bool (*run)(std::string_view input);
  // The seeds. A replay fails unless all of the first are accepted and all of the second refused.
  std::vector<std::string> good;
  std::vector<std::string> bad = {};
};

using Targets = std::vector<Target>;

Targets ApiTargets();
Targets BaseTargets();
Targets CliTargets();
Targets CompatTargets();
Targets ConfigTargets();
Targets KubeTargets();
Targets ProbeTargets();
Targets SnapshotTargets();

[[noreturn]] void Violated(const char* property, const char* file, int line);

#define REQUIRE(...) \
  ((__VA_ARGS__) ? void() : ::gpuward::fuzz::Violated(#__VA_ARGS__, __FILE__, __LINE__))

/// Whether it has a value. A refusal has to say why.
template <typename T, typename Why>
bool Accepted(const std::expected<T, Why>& outcome) {
  if (outcome) return true;
  if constexpr (std::same_as<Why, std::string>) {
    REQUIRE(!outcome.error().empty());
  } else {
    REQUIRE(!outcome.error().message.empty());
  }
  return false;
}

/// Likewise, and a refusal has to count as bad input and to start with the file's name.
template <typename T>
bool AcceptedFile(const Result<T>& outcome, std::string_view file) {
  REQUIRE(outcome || outcome.error().exit_status == ExitStatus::kBadInput);
  REQUIRE(outcome || outcome.error().message.starts_with(file));
  return outcome.has_value();
}

/// A directory of this process's own, which goes when it ends.
const std::string& Scratch();

/// Writes a file under `Scratch`, in place, and gives its path.
std::string Put(std::string_view name, std::string_view bytes);

bool IsUtf8(std::string_view text);

/// One line of JSON, by Boost's parser.
bool IsJson(std::string_view text);

/// Every line is a comment or a sample, in the grammar of Prometheus.
bool IsExposition(std::string_view text);

/// GPUs of all three vendors, with partitions, tiles, processes and faults. It never goes stale.
const Node& SampleNode();

}  // namespace gpuward::fuzz
