// The commands. Each has a file of its own, prints its data on stdout and all else on stderr.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "config/options.h"

namespace gpuward::cli {

/// The options that any command takes.
struct Invocation {
  config::Flags flags;
  std::vector<std::string> gpus;  ///< Each `--gpu`.
  bool json = false;
};

struct WatchOptions {
  std::string format = "table";
  std::optional<std::uint64_t> count;
  std::vector<std::string> metrics;
};

Result<ExitStatus> List(const Invocation& invocation, bool all);
Result<ExitStatus> Watch(const Invocation& invocation, const WatchOptions& options);
Result<ExitStatus> Topology(const Invocation& invocation);
Result<ExitStatus> Explain(const Invocation& invocation, const std::string& topic);
Result<ExitStatus> ExplainInMarkdown();
Result<ExitStatus> Doctor(const Invocation& invocation);
Result<ExitStatus> CheckConfig(const Invocation& invocation);

}  // namespace gpuward::cli
