// The commands of the program `gpuward`. Each prints its data on stdout, and everything else on
// stderr. A command that takes a `NodeSource` works on this node and on the fleet alike.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "batch/hook_options.h"
#include "cli/options.h"
#include "cli/source/node_source.h"

namespace gpuward::cli {

struct WatchOptions {
  std::string format;  ///< Empty if the user chose no format.
  std::optional<std::uint64_t> count;
  std::vector<std::string> metrics;
};

struct PsOptions {
  bool mine = false;
  std::string idle;  ///< The shortest idle time, as it was typed. Empty if the user gave none.
};

struct JobOptions {
  std::string id;
  std::string name;
  std::string user;  ///< The owner of the job to show or stop. Empty means the caller.
  std::optional<int> run;
  bool html = false;
};

struct JobListOptions {
  ForwardedParameters filters;  ///< The user, the account, the namespace and the order.
  int limit = 50;
  int page = 1;
  bool csv = false;
};

struct UsageOptions {
  std::vector<std::string> by;
  std::string month;
  bool csv = false;
};

struct RunOptions {
  std::vector<std::string> command;
  std::string output;  ///< The file for the report. Empty means stderr.
  std::string html;    ///< The file for the report as a web page, if one is wanted.
  int gpus = 0;        ///< How many free GPUs the command is to be given. Without --gpus it is 0.
  std::string free_memory;
  bool wait = false;
};

/// The options of the commands that change GPUs, such as `set` and `reset`.
struct ControlOptions {
  std::vector<Instruction> instructions;
  bool force = false;
  bool dry_run = false;
  std::string timeout;
};

/// The options of `diag` and its subcommands, as they were typed.
struct DiagOptions {
  std::string level;
  std::string only;
  std::string duration;
  bool force = false;
  bool allow_warnings = false;
  bool verbose = false;
  std::string html;  ///< The file for the report as a web page, if one is wanted.
  std::string id;    ///< The stored run to show.
};

/// When `compat` puts the NVML front on the library path.
enum class NvmlFrontUse { kIfNvmlIsMissing, kAlways, kNever };

Result<ExitStatus> List(NodeSource& source, const CommonOptions& common, bool all_rows);
Result<ExitStatus> Ps(NodeSource& source, const CommonOptions& common, const PsOptions& options);
Result<ExitStatus> Watch(const CommonOptions& common, const WatchOptions& options);
Result<ExitStatus> Topology(const CommonOptions& common);
Result<ExitStatus> Explain(const CommonOptions& common, const std::string& topic);
Result<ExitStatus> ExplainInMarkdown();

Result<ExitStatus> Stats(NodeSource& source, const PeriodOptions& period);
Result<ExitStatus> ReportUsage(NodeSource& source, const CommonOptions& common,
                               const UsageOptions& options, const PeriodOptions& period);
Result<ExitStatus> RunAndMeasure(const CommonOptions& common, const RunOptions& options);
Result<ExitStatus> StartJob(const CommonOptions& common, const JobOptions& options);
Result<ExitStatus> StopJob(const CommonOptions& common, const JobOptions& options);
Result<ExitStatus> ShowJob(NodeSource& source, const CommonOptions& common,
                           const JobOptions& options);
Result<ExitStatus> ListJobs(NodeSource& source, const CommonOptions& common,
                            const JobListOptions& options, const PeriodOptions& period);

Result<ExitStatus> ShowHealth(NodeSource& source, const CommonOptions& common, bool verbose);
Result<ExitStatus> Events(NodeSource& source, const CommonOptions& common,
                          const PeriodOptions& period, bool follow);
Result<ExitStatus> Diag(NodeSource& source, const CommonOptions& common,
                        const DiagOptions& options);
Result<ExitStatus> ListDiagRuns(NodeSource& source, const PeriodOptions& period,
                                const ForwardedParameters& filters);
Result<ExitStatus> ShowDiagRun(NodeSource& source, const DiagOptions& options);
/// If `capture` names a file, this also writes the node there as a scenario for the simulator.
Result<ExitStatus> Doctor(const CommonOptions& common, const std::optional<std::string>& capture);

/// Runs any command that changes GPUs: `set`, `reset`, `mig create` and so on.
Result<ExitStatus> Control(NodeSource& source, const CommonOptions& common,
                           const ControlOptions& options);
/// Runs `health clear` or `health accept`.
Result<ExitStatus> ChangeHealth(NodeSource& source, const CommonOptions& common,
                                const ControlOptions& options);
Result<ExitStatus> Audit(NodeSource& source, const CommonOptions& common,
                         const PeriodOptions& period, const ForwardedParameters& filters);

/// `hook` is "prolog", "epilog" or "healthcheck".
Result<ExitStatus> RunHook(const CommonOptions& common, const std::string& hook,
                           const batch::HookOptions& options);
Result<ExitStatus> PrintGres(const CommonOptions& common);

Result<ExitStatus> CheckConfig(const CommonOptions& common);
/// Replaces this process with `command`, which then finds gpuward's fronts on its search paths.
Result<ExitStatus> Compat(const CommonOptions& common, const std::vector<std::string>& command,
                          NvmlFrontUse nvml_front);

}  // namespace gpuward::cli
