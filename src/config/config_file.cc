#include "config/config_file.h"

#include "base/text/strings.h"
#include "base/time/clock.h"
#include "config/control_section.h"
#include "config/health_section.h"
#include "config/idle_section.h"
#include "config/kube_section.h"
#include "config/notify_section.h"
#include "config/otlp_section.h"
#include "config/prices_section.h"
#include "config/repair_section.h"
#include "model/host_list.h"

namespace gpuward::config {
namespace {

constexpr std::size_t kMaxRules = 1024;

Result<> ApplyFilters(const DocumentValue& section, NodePolicy& policy) {
  if (const DocumentValue* devices = section.Find("devices")) {
    TRY(devices->AllowOnly({"include", "exclude"}));
    for (const DocumentValue& list : devices->children) {
      FilterRules& filter = policy.devices;
      (list.key == "include" ? filter.include : filter.exclude) = TRY(ReadRules(list, true));
    }
  }
  return {};
}

Result<> ApplyJobs(const DocumentValue& section, NodePolicy& policy) {
  using namespace std::chrono_literals;
  TRY(section.AllowOnly({"diagnose_after"}));
  for (const DocumentValue& value : section.children) {
    policy.diagnose_after = TRY(ParseValue(value, ParseDuration));
    if (policy.diagnose_after < 5s || policy.diagnose_after > 6h)
      return value.Reject("this time must be from 5s to 6h", "the default is 4m");
  }
  return {};
}

Result<> ApplyScheduler(const DocumentValue& section, NodePolicy& policy) {
  const DocumentValue* value = section.Find("scheduler");
  if (!value) return {};
  constexpr auto kWords = NameList("auto", "none", "slurm", "kubernetes", "torque");
  policy.scheduler = ParseEnum<Scheduler>(kWords.at(TRY(value->OneOf(kWords))));
  return {};
}

/// Adds the sections that `ApplySections` reads to `keys`.
std::vector<std::string_view> WithSections(std::vector<std::string_view> keys) {
  keys.insert(keys.end(),
              {"devices", "kube", "collect", "metrics", "privacy", "health", "history", "control",
               "fleet", "jobs", "scheduler", "repair", "idle", "notify", "otlp"});
  return keys;
}

Result<std::string> ReadAmdPrefix(const DocumentValue& value) {
  // An entry under `nodes` may take the prefix away again.
  if (value.children.empty() && value.text.empty()) return std::string();
  std::string prefix = TRY(value.Text());
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (!std::ranges::all_of(prefix, in_name) || std::isdigit(prefix.front()) != 0) {
    return value.Reject("a metric's name cannot start with " + Quoted(prefix),
                        "use letters, digits and underscores, with no digit first, such as amd_");
  }
  if (prefix.starts_with("gpuward_")) {
    return value.Reject("names that start with gpuward_ are gpuward's own metrics",
                        "use the MetricsFieldPrefix of AMD's exporter, such as amd_");
  }
  return prefix;
}

Result<> ApplyMetrics(const DocumentValue& metrics, NodePolicy& policy) {
  TRY(metrics.AllowOnly({"dialects", "amd_prefix"}));
  if (const DocumentValue* list = metrics.Find("dialects"))
    policy.dialects = TRY(ReadWords<Dialect>(*list));
  if (const DocumentValue* prefix = metrics.Find("amd_prefix"))
    policy.amd_prefix = TRY(ReadAmdPrefix(*prefix));
  return {};
}

Result<> ApplySections(const DocumentValue& section, NodePolicy& policy) {
  TRY(ApplyFilters(section, policy));
  TRY(ApplyScheduler(section, policy));
  if (const DocumentValue* collect = section.Find("collect")) {
    TRY(collect->AllowOnly({"disable"}));
    for (const DocumentValue& list : collect->children) {
      policy.disabled = {};
      for (const Collector collector : TRY(ReadWords<Collector>(list))) {
        policy.disabled.Add(collector);
      }
    }
  }
  if (const DocumentValue* metrics = section.Find("metrics")) TRY(ApplyMetrics(*metrics, policy));
  if (const DocumentValue* kube = section.Find("kube")) TRY(ApplyKube(*kube, policy.kube));
  if (const DocumentValue* health = section.Find("health"))
    TRY(ApplyHealth(*health, policy.health));
  if (const DocumentValue* control = section.Find("control"))
    TRY(ApplyControl(*control, policy.control));
  if (const DocumentValue* repair = section.Find("repair"))
    TRY(ApplyRepair(*repair, policy.repair));
  if (const DocumentValue* history = section.Find("history")) TRY(ApplyHistory(*history, policy));
  if (const DocumentValue* jobs = section.Find("jobs")) TRY(ApplyJobs(*jobs, policy));
  if (const DocumentValue* idle = section.Find("idle")) TRY(ApplyIdle(*idle, policy.idle));
  if (const DocumentValue* privacy = section.Find("privacy")) {
    policy.privacy = TRY(ReadWord<Privacy>(*privacy));
  }
  if (const DocumentValue* fleet = section.Find("fleet")) {
    TRY(fleet->AllowOnly({"send_user_names", "send_processes"}));
    if (const DocumentValue* value = fleet->Find("send_user_names"))
      policy.send_user_names = TRY(value->Boolean());
    if (const DocumentValue* value = fleet->Find("send_processes"))
      policy.send_processes = TRY(value->Boolean());
  }
  if (const DocumentValue* prices = section.Find("prices"))
    policy.prices = TRY(ReadPrices(*prices));
  if (const DocumentValue* notify = section.Find("notify"))
    policy.notify = TRY(ReadNotifyTargets(*notify));
  if (const DocumentValue* otlp = section.Find("otlp")) TRY(ApplyOtlp(*otlp, policy));
  return {};
}

Result<bool> MatchesNode(const DocumentValue& entry, const std::string& node_name) {
  TRY(entry.AllowOnly(WithSections({"name"})));
  const DocumentValue* name = entry.Find("name");
  if (!name) return entry.Reject("this entry has no name", "give a node's name or a glob");
  const std::string glob = TRY(name->Text());
  // A host list such as gpu[01-16] is a valid glob that matches none of the nodes meant.
  const std::size_t dash = glob.find('-', glob.find('['));
  const bool host_list =
      dash < glob.find(']') && dash >= 2 && dash + 3 <= glob.size() &&
      (ParseInteger(glob.substr(dash - 2, 2)) || ParseInteger(glob.substr(dash + 1, 2)));
  if (host_list || glob.find_first_of(", \t\n") != std::string::npos) {
    return name->Reject(Quoted(glob) + " looks like a list of hosts, but must be a name or a glob",
                        "write a glob such as gpu0[1-9], and add entries for the other nodes");
  }
  return GlobMatches(glob, node_name) || GlobMatches(glob, std::string(ShortHostName(node_name)));
}

}  // namespace

Result<std::vector<SelectorRule>> ReadRules(const DocumentValue& list, bool whole_gpus_only) {
  // A template's variable is most likely unset, and nobody has decided to filter nothing.
  if (list.kind == DocumentValue::Kind::kEmpty) {
    return list.Reject("the list is missing", "write [] if it is meant to be empty");
  }
  std::vector<SelectorRule> rules;
  for (const DocumentValue& item : list.Items()) {
    const auto selectors = ParseSelectors(TRY(item.Text()));
    if (!selectors) return item.Reject(selectors.error().message, std::string(kSelectorForms));
    for (const Selector& selector : *selectors) {
      if (selector.by == Selector::By::kVisible) {
        return item.Reject("\"visible\" means a caller's own GPUs, and a file has no caller");
      }
      if (whole_gpus_only && selector.NamesPartition()) {
        return item.Reject(Quoted(selector.text) + " is a partition, but this filters whole GPUs",
                           "name its GPU instead");
      }
      rules.push_back({selector, item.Place()});
    }
    if (rules.size() > kMaxRules)
      return list.Reject(fmt::format("the list has over {} selectors", kMaxRules));
  }
  return rules;
}

Result<> CheckTopLevel(const DocumentValue& file) {
  if (const DocumentValue* version = file.Find("version")) {
    if (ParseNumber(TRY(version->Text())) != kFileVersion) {
      return version->Reject(fmt::format("this release reads version {}, not {}", kFileVersion,
                                         Quoted(version->text)));
    }
  }
  for (const auto& [key, section] : {std::pair("include", "devices"),
                                     {"exclude", "devices"},
                                     {"disable", "collect"},
                                     {"dialects", "metrics"},
                                     {"amd_prefix", "metrics"},
                                     {"thresholds", "health"},
                                     {"settings", "control"},
                                     {"resources", "kube"},
                                     {"monitoring", "kube"},
                                     {"send_user_names", "fleet"},
                                     {"send_processes", "fleet"},
                                     {"diagnose_after", "jobs"},
                                     {"endpoint", "otlp"},
                                     {"headers_file", "otlp"},
                                     {"gpu_hour", "prices"},
                                     {"kilowatt_hour", "prices"},
                                     {"currency", "prices"}}) {
    if (const DocumentValue* misplaced = file.Find(key)) {
      return misplaced->Reject("this key does not belong at the top level",
                               fmt::format("indent it under \"{}:\"", section));
    }
  }
  std::vector<std::string_view> keys = WithSections({"version", "nodes", "prices"});
  for (const ConfigOption& option : AllOptions()) {
    if (option.key != "config") keys.push_back(option.key);
  }
  return file.AllowOnly(keys);
}

Result<NodePolicy> PolicyFor(const DocumentValue& file, const std::string& node_name) {
  NodePolicy policy;
  TRY(ApplySections(file, policy));
  if (const DocumentValue* nodes = file.Find("nodes")) {
    for (const DocumentValue& entry : nodes->Items()) {
      NodePolicy discarded;
      TRY(ApplySections(entry, TRY(MatchesNode(entry, node_name)) ? policy : discarded));
    }
  }
  return policy;
}

}  // namespace gpuward::config
