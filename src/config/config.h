// Every setting, checked once and turned into plain values. A flag overrides the environment, and
// the environment overrides the config file.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/formats/text_file.h"
#include "config/kube.h"
#include "config/options.h"
#include "control/command.h"
#include "model/catalogue/dcgm.h"
#include "model/diagnostic.h"
#include "model/drain.h"
#include "model/notification.h"
#include "usage/prices.h"

namespace gpuward::config {

/// Selects GPUs. An empty `include` means every GPU, and `exclude` overrides `include`.
struct FilterRules {
  std::vector<SelectorRule> include = {};
  std::vector<SelectorRule> exclude = {};
};

/// Another exporter whose metric names `/metrics` can also serve.
enum class Dialect { kDcgm, kXpum, kXpum2, kAmd };
constexpr auto EnumNamesOf(Dialect) { return NameList("dcgm", "xpum", "xpum2", "amd"); }

/// Whether a user may see the processes and jobs of all users, or only their own.
enum class Privacy { kAll, kOwn };
constexpr auto EnumNamesOf(Privacy) { return NameList("all", "own"); }

/// A limit on a metric, from `health.thresholds`. A GPU that crosses the limit gets a finding.
struct ThresholdRule {
  Metric metric;
  bool above;  ///< True for an upper limit, and false for a lower limit.
  double limit;
  std::string written = {};             ///< The limit as the file spells it, for messages.
  std::chrono::nanoseconds duration{};  ///< How long the metric has to stay beyond the limit.
  Health severity = Health::kWarning;
  std::vector<SelectorRule> gpus = {};  ///< An empty list means every GPU.
  std::string action = {};              ///< The advice that the finding shows.
};

/// The config file's `health` section.
struct HealthPolicy {
  std::vector<ThresholdRule> thresholds;
  /// A temporary finding clears itself this long after its last occurrence.
  std::chrono::nanoseconds clear_after = std::chrono::minutes(10);
  /// A GPU gets a warning once it has been much hotter than its peers for this long.
  std::chrono::nanoseconds hotter_for = std::chrono::minutes(5);
  std::vector<int> harmless_xids;
  /// The path and the arguments of a program to run when a GPU's health changes.
  std::vector<std::string> on_change;
};

/// One entry of `control.settings`, which says how the agent is to set some GPUs.
struct DesiredSetting {
  std::vector<SelectorRule> gpus;
  std::vector<Instruction> instructions;
};

/// The config file's `control` section.
struct ControlPolicy {
  std::string group;                     ///< Its members may change GPUs. If empty, no group may.
  std::vector<DesiredSetting> settings;  ///< A later entry overrides an earlier entry.
};

/// Whether the agent does something by itself, only records what it would do, or does neither.
enum class Automation { kOff, kDryRun, kOn };
constexpr auto EnumNamesOf(Automation) { return NameList("off", "dry_run", "on"); }

/// The config file's `repair` section.
struct RepairPolicy {
  Automation automatic = Automation::kOff;
  /// The path and the arguments of the site's program that reboots the node. Without one, no repair
  /// reboots the node.
  std::vector<std::string> reboot_command;
  /// A repair fails if the node has not rebooted this long after the command was run.
  std::chrono::nanoseconds reboot_timeout = std::chrono::minutes(30);
  DiagLevel test = DiagLevel::kStandard;
  /// A repair that has waited this long for jobs ends them. Without it, no job is ever ended.
  std::optional<std::chrono::nanoseconds> deadline;
};

/// The config file's `idle` section, which says what happens to those who hold a GPU idle.
struct IdlePolicy {
  Automation enforce = Automation::kOff;
  std::chrono::nanoseconds warn_after = std::chrono::hours(1);
  std::optional<std::chrono::nanoseconds> end_after;  ///< Without it, holders are only warned.
  /// The path and the arguments of a program that passes each warning on to the owner.
  std::vector<std::string> on_warning;
  std::vector<std::string> exempt_users;
  std::vector<std::string> exempt_accounts;
  std::vector<std::string> exempt_namespaces;
  std::vector<std::string> exempt_annotations;  ///< Each is "key" or "key=value".
};

/// One entry of `notify`, which is an address to which the agent itself sends notifications.
struct NotifyTarget {
  std::string name;
  std::string url_file;  ///< The URL is a secret, so the config file does not hold it.
  NotificationFormat format = NotificationFormat::kJson;
  std::vector<NotificationKind> on;

  bool operator==(const NotifyTarget&) const = default;
};

struct OtlpSettings;

/// The settings that can differ between the nodes that share one config file. An entry under
/// `nodes` can override each of them.
struct NodePolicy {
  bool Serves(Dialect dialect) const { return std::ranges::count(dialects, dialect) > 0; }

  FilterRules devices;
  KubePolicy kube;
  CollectorSet disabled;  ///< The groups of metrics that are not read.
  std::vector<Dialect> dialects;
  std::optional<std::string> amd_prefix;     ///< What the names of the `amd` dialect start with.
  std::shared_ptr<const OtlpSettings> otlp;  ///< Null if the file has no `otlp` section.
  std::optional<Privacy> privacy;  ///< Use `EffectivePrivacy`, which supplies the default.
  HealthPolicy health;
  ControlPolicy control;
  std::int64_t history_bytes = std::int64_t{512} << 20;
  std::optional<bool> send_user_names;  ///< Use `SendsUserNames`, which supplies the default.
  /// Whether the fleet's server may list the processes, with their names. If this is not set, it
  /// may list them without their names, unless the privacy is `own`.
  std::optional<bool> send_processes;
  Prices prices;
  /// How long a job's stall, or a difference between its GPUs, must last before it is diagnosed.
  std::chrono::nanoseconds diagnose_after = std::chrono::minutes(4);
  /// The scheduler that a drain goes to. If this is not set, the agent uses the one that it finds.
  std::optional<Scheduler> scheduler;
  RepairPolicy repair;
  IdlePolicy idle;
  std::vector<NotifyTarget> notify;
};

/// The TCP address on which the agent serves HTTP.
struct ListenAddress {
  std::string host = "127.0.0.1";  ///< A numeric address, or empty for every interface.
  std::uint16_t port = 9490;

  bool operator==(const ListenAddress&) const = default;
};

/// All of a program's settings. Paths are absolute, and a path or URL with no default here is empty
/// unless the user has set it.
struct Config {
  std::string file;           ///< The config file that was read, if any.
  bool file_is_blank = true;  ///< The file is missing, or has neither a setting nor a comment.
  // directories.h supplies the defaults of these two.
  std::string runtime_dir;
  std::string state_dir;
  std::string sysroot = "/";
  std::string proc_root;
  std::string nvml_library = "libnvidia-ml.so.1";
  std::string level_zero_library = "libze_loader.so.1";  ///< It is empty if switched off.
  std::string cuda_library;  ///< If it is empty, the library beside NVML is used.
  std::string opencl_library = "libOpenCL.so.1";
  std::string node_name;
  std::string simulate;  ///< A scenario's name or path. It is empty for real hardware.
  std::optional<ListenAddress> listen = ListenAddress();
  std::chrono::nanoseconds interval = std::chrono::seconds(1);
  std::string dcgm_counters_file;
  // fleet_access.h supplies the defaults of these three.
  std::string server;
  std::string token_file;
  std::string ca_file;

  NodePolicy policy;                       ///< This node's overrides are already applied.
  std::vector<DcgmCounter> dcgm_counters;  ///< The fields that the DCGM dialect serves, if any.
  std::vector<std::string> warnings;
  std::map<std::string, std::string> texts;  ///< The text of each file that was read, by path.

  /// Two configs have the same fingerprint if an agent would report the same GPUs in the same way
  /// under both.
  std::string fingerprint;
};

/// Returns the text of a file.
using ReadText = std::function<Result<std::string>(const std::string& path)>;

/// Combines the flags, the environment and the config file, and checks the result.
Result<Config> Load(const FlagValues& flags, const ReadText& read = ReadInputFile);

/// Returns the path of the config file that `Load` looks for, whether or not the file exists.
std::string FileToLoad(const FlagValues& flags);

/// Returns `loaded` if it may replace `current` in a running program, and an error otherwise.
Result<Config> CheckReload(const Config& current, Result<Config> loaded);

/// Like `Load`, but if the config file is broken it returns the options that can still be read. A
/// client needs only those to find the agent.
Result<Config> LoadToFindAgent(const FlagValues& flags);

/// Returns no address for "off". A bare port means loopback, and ":port" means every interface.
Result<std::optional<ListenAddress>> ParseListen(std::string_view written);

/// Whether a `simulate` value is a file's path rather than a built-in scenario's name.
bool IsScenarioFile(std::string_view simulate);

/// Refuses an environment variable that is set but empty. Such a variable normally counts as unset,
/// so call this where the default could allow more than the user meant: a config without its
/// filter, another fleet, or the administrator's token.
Result<> CheckVariableNotEmpty(const char* variable);

}  // namespace gpuward::config
