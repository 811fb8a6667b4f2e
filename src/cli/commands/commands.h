// The commands. Each has a file of its own, prints its data on stdout and all else on stderr.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "config/options.h"
#include "control/command.h"

namespace gpuward::cli {

/// The options that several commands share. One that a command does not take is left empty.
struct Invocation {
  config::Flags flags;
  std::vector<std::string> gpus;   ///< Each `--gpu`.
  std::vector<std::string> nodes;  ///< Each `--node`.
  bool json = false;
};

struct WatchOptions {
  std::string format;  ///< Empty if none is given.
  std::optional<std::uint64_t> count;
  std::vector<std::string> metrics;
};

/// As typed. Empty where left out.
struct Period {
  std::string since;
  std::string until;
};

struct JobOptions {
  std::string id;
  std::string name;
  std::string user;  ///< Whose job `show` or `stop` means. Empty for the caller's own.
  std::optional<int> run;
  int limit = 50;
  bool html = false;
};

struct RunOptions {
  std::vector<std::string> command;
  std::string output;
  std::string html;
};

struct BatchOptions {
  std::vector<std::string> arguments;  ///< TORQUE's.
  std::string scheduler;
  std::string timeout = "15s";
  std::string gres_conf;
  std::string pbs_home;
  std::string report_dir;
  bool no_report = false;
  bool kill = false;
  std::string drain_on = "critical";
  std::string compute_mode;
  bool job_chooses_mode = false;
};

struct ControlOptions {
  std::vector<Instruction> instructions;
  bool force = false;
  bool dry_run = false;
  std::string timeout;
};

/// When `compat` puts the NVML front on the library path.
enum class NvmlFront { kWhereMissing, kAlways, kNever };

/// As a request's parameters, by their names.
using Given = std::map<std::string_view, std::string>;

Result<ExitStatus> List(const Invocation& invocation, bool all);
Result<ExitStatus> Watch(const Invocation& invocation, const WatchOptions& options);
Result<ExitStatus> Topology(const Invocation& invocation);
Result<ExitStatus> Explain(const Invocation& invocation, const std::string& topic);
Result<ExitStatus> ExplainInMarkdown();
/// With a path, it also writes the node there as a scenario.
Result<ExitStatus> Doctor(const Invocation& invocation, const std::optional<std::string>& capture);
Result<ExitStatus> CheckConfig(const Invocation& invocation);
Result<ExitStatus> Stats(const Invocation& invocation, const Period& period);
Result<ExitStatus> Run(const Invocation& invocation, const RunOptions& options);

Result<ExitStatus> StartJob(const Invocation& invocation, const JobOptions& options);
Result<ExitStatus> StopJob(const Invocation& invocation, const JobOptions& options);
Result<ExitStatus> ShowJob(const Invocation& invocation, const JobOptions& options);
Result<ExitStatus> ListJobs(const Invocation& invocation, const JobOptions& options,
                            const Period& period);

Result<ExitStatus> ShowHealth(const Invocation& invocation);
/// `health clear` and `health accept`.
Result<ExitStatus> DecideOnHealth(const Invocation& invocation, const ControlOptions& options);
Result<ExitStatus> Events(const Invocation& invocation, const Period& period, bool follow);

Result<ExitStatus> Control(const Invocation& invocation, const ControlOptions& options);
Result<ExitStatus> Audit(const Invocation& invocation, const Period& period, const Given& given);
/// Becomes the command, with the fronts for other tools on its path.
Result<ExitStatus> Compat(const Invocation& invocation, const std::vector<std::string>& command,
                          NvmlFront nvml_front);

/// `hook` is "prolog", "epilog" or "healthcheck".
Result<ExitStatus> RunHook(const Invocation& invocation, const std::string& hook,
                           const BatchOptions& options);
Result<ExitStatus> PrintGres(const Invocation& invocation);

}  // namespace gpuward::cli
