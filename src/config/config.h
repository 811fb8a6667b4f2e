// Every setting, checked once and turned into plain values. A flag beats the environment, which
// beats the file.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text/text_file.h"
#include "config/kube.h"
#include "config/options.h"
#include "control/command.h"
#include "model/catalogue/dcgm.h"

namespace gpuward::config {

/// An empty `include` means every GPU. `exclude` wins over it.
struct FilterRules {
  std::vector<SelectorRule> include = {};
  std::vector<SelectorRule> exclude = {};
};

enum class Dialect { kDcgm, kXpum };
constexpr auto WordsOf(Dialect) { return Words("dcgm", "xpum"); }

enum class Privacy { kAll, kOwn };
constexpr auto WordsOf(Privacy) { return Words("all", "own"); }

/// A limit on a metric that the operator has written.
struct Threshold {
  Metric metric;
  bool above;  ///< Whether it is a value above the limit that is a finding, or one below.
  double limit;
  std::string written = {};  ///< The limit, as in the file.
  std::chrono::nanoseconds lasting{};
  Health severity = Health::kWarning;
  std::vector<SelectorRule> gpus = {};  ///< Empty for all.
  std::string action = {};
};

struct HealthPolicy {
  std::vector<Threshold> thresholds;
  std::chrono::nanoseconds clear_after = std::chrono::minutes(10);  ///< Of a passing fault.
  std::vector<int> harmless_xids;
  std::vector<std::string> on_change;  ///< A program's path and its arguments.
};

/// How some GPUs should be set.
struct DesiredSetting {
  std::vector<SelectorRule> gpus;
  std::vector<Instruction> instructions;
};

struct ControlPolicy {
  std::string group;                     ///< Whose members may change GPUs. Empty for none.
  std::vector<DesiredSetting> settings;  ///< A later one wins.
};

/// The settings that an entry under `nodes` can override.
struct Policy {
  bool Serves(Dialect dialect) const { return std::ranges::count(dialects, dialect) > 0; }

  FilterRules devices;
  KubePolicy kube;
  Collectors disabled;
  std::vector<Dialect> dialects;
  std::optional<Privacy> privacy;  ///< None unless given: see privacy.h.
  HealthPolicy health;
  ControlPolicy control;
  std::int64_t history_bytes = std::int64_t{512} << 20;
};

struct ListenAddress {
  std::string host = "127.0.0.1";  ///< Numeric. Empty for every interface.
  std::uint16_t port = 9490;

  bool operator==(const ListenAddress&) const = default;
};

/// Paths are absolute.
struct Config {
  std::string file;  ///< Empty if none was read.
  bool file_is_blank = true;
  std::string runtime_dir;  ///< This and the next are empty unless given: see directories.h.
  std::string state_dir;
  std::string sysroot = "/";
  std::string proc_root;  ///< Empty unless given.
  std::string nvml_library = "libnvidia-ml.so.1";
  std::string level_zero_library = "libze_loader.so.1";  ///< Empty if it is off.
  std::string node_name;
  std::string simulate;
  std::optional<ListenAddress> listen = ListenAddress();
  std::chrono::nanoseconds interval = std::chrono::seconds(1);
  std::string dcgm_counters_file;
  std::string server;  ///< This and the next two are empty unless given: see fleet_access.h.
  std::string token_file;
  std::string ca_file;

  Policy policy;                           ///< With this node's overrides applied.
  std::vector<DcgmCounter> dcgm_counters;  ///< Empty unless the dialect is on.
  std::vector<std::string> warnings;
  std::map<std::string, std::string> texts;  ///< Of each file that was read, by its path.

  /// Equal for two configs under which an agent would report the same GPUs in the same way.
  std::string fingerprint;
};

using ReadText = std::function<Result<std::string>(const std::string& path)>;

Result<Config> Load(const Flags& flags, const ReadText& read = ReadInputFile);

/// The file that `Load` reads, or would if it were there.
std::string FileToLoad(const Flags& flags);

/// `loaded`, if it may take the place of `current` in a running program.
Result<Config> Reloaded(const Config& current, Result<Config> loaded);

/// `Load`, or if that fails, as much as can be made out: enough to find an agent while its file is
/// broken.
Result<Config> LoadToFindAgent(const Flags& flags);

/// None for "off". A host that is left out means loopback.
Result<std::optional<ListenAddress>> ParseListen(std::string_view written);

/// Whether a `simulate` value is a file's path rather than a built-in scenario's name.
bool IsScenarioFile(std::string_view simulate);

/// An empty variable counts as unset. This refuses one where the default would then allow more
/// than was meant: a config without its filter, another fleet, or the administrator's token.
Result<> CheckVariableNotEmpty(const char* variable);

}  // namespace gpuward::config
