#include <unistd.h>

#include <algorithm>

#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "cli/commands/commands.h"
#include "cli/render/terminal.h"
#include "cli/source/local_agent.h"
#include "config/nvidia_plugin_file.h"
#include "config/otlp_section.h"
#include "config/otlp_variables.h"
#include "config/privacy.h"
#include "host/users.h"
#include "model/otlp_headers.h"

namespace gpuward::cli {
namespace {

using NamedLists = std::vector<std::pair<std::string_view, std::vector<std::string>>>;

template <typename Range, typename Name>
std::vector<std::string> Names(const Range& items, Name name) {
  std::vector<std::string> names;
  for (const auto& item : items) {
    if (std::string text(name(item)); !text.empty()) names.push_back(std::move(text));
  }
  return names;
}

NamedLists ListsOf(const config::Config& config, const OtlpPlan& otlp) {
  const config::NodePolicy& policy = config.policy;
  const auto text = [](const config::SelectorRule& rule) { return rule.selector.text; };
  const auto describe_setting = [&](const config::DesiredSetting& desired) {
    return fmt::format("{} on {}", FormatInstructions(desired.instructions),
                       Join(Names(desired.gpus, text), ","));
  };
  const auto offering = [&](const config::ResourceRule& entry) {
    std::vector<std::string> gpus = Names(entry.gpus, text);
    for (const auto& [rule, position] : entry.instances)
      gpus.push_back(fmt::format("{}:{}", rule.selector.text, position));
    if (gpus.empty())
      gpus.push_back(entry.first ? fmt::format("the first {}", *entry.first) : "all");
    const std::string& name = entry.name.empty() ? entry.from : entry.name;
    return fmt::format("{}{}x{} on {}", name, name.empty() ? "" : " ", entry.replicas,
                       Join(gpus, ","));
  };
  return {
      {"devices_include", Names(policy.devices.include, text)},
      {"devices_exclude", Names(policy.devices.exclude, text)},
      {"kube_exclude", Names(policy.kube.exclude, text)},
      {"kube_resources", Names(policy.kube.resources, offering)},
      {"control_settings", Names(policy.control.settings, describe_setting)},
      {"notify",
       Names(policy.notify, [](const config::NotifyTarget& target) { return target.name; })},
      {"otlp", Names(kAllValues<OtlpSignal>,
                     [&](OtlpSignal signal) { return config::DescribeOtlpTarget(otlp, signal); })},
      {"collect_disable",
       Names(kAllValues<Collector>,
             [&](Collector c) { return policy.disabled.Has(c) ? EnumName(c) : ""; })},
      {"metrics_dialects", Names(policy.dialects, EnumName<config::Dialect>)},
      {"dcgm_counters",
       Names(config.dcgm_counters,
             [](auto& c) { return fmt::format("{} ({})", c.name, EnumName(c.type)); })},
  };
}

/// An agent that runs with this very config has already checked the device filter. With any other
/// agent, the selectors can be checked only against the GPUs that it shows.
std::vector<std::string> Warnings(const config::Config& config, const Node& node) {
  const config::NodePolicy& policy = config.policy;
  std::vector<std::string> warnings = config.warnings;
  std::vector lists{&policy.kube.exclude};
  for (const config::ResourceRule& offering : policy.kube.resources)
    lists.push_back(&offering.gpus);
  if (node.agent.fingerprint == config.fingerprint) {
    std::ranges::copy_if(
        node.agent.warnings, std::back_inserter(warnings),
        [&](const std::string& w) { return std::ranges::count(config.warnings, w) == 0; });
  } else {
    lists.insert(lists.end(), {&policy.devices.include, &policy.devices.exclude});
    for (const config::DesiredSetting& desired : policy.control.settings)
      lists.push_back(&desired.gpus);
  }
  for (const auto* rules : lists) {
    for (const config::SelectorRule& rule : *rules) {
      if (CheckEachMatches({&rule.selector, 1}, node.gpus)) continue;
      warnings.push_back(
          fmt::format("{}: {} matches no GPU, unless the running agent already leaves it out",
                      rule.place, Quoted(rule.selector.text)));
    }
  }
  return warnings;
}

std::string ListenOf(const config::Config& config) {
  if (!config.listen) return "off";
  const auto& [host, port] = *config.listen;
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

/// Returns the config's warnings. It reads the GPUs only if the config selects or simulates some.
Result<std::vector<std::string>> CheckAgainstGpus(const config::Config& config, LocalAgent& agent) {
  std::vector<std::string> warnings = config.warnings;
  const config::FilterRules& filter = config.policy.devices;
  const config::ControlPolicy& control = config.policy.control;
  if (!filter.include.empty() || !filter.exclude.empty() || !config.simulate.empty() ||
      !control.settings.empty() || !config.policy.kube.exclude.empty() ||
      !config.policy.kube.resources.empty()) {
    const Result<Node> node = agent.Read();
    if (!node && node.error().exit_status == ExitStatus::kBadInput) return Failure(node.error());
    if (node && std::ranges::count(node->drivers, DriverState::kOk, &DriverStatus::state) > 0) {
      warnings = Warnings(config, *node);
    } else {
      warnings.emplace_back("the selectors were not checked, because no GPU can be read here");
    }
  }
  if (!control.group.empty() && !FindGroup(control.group))
    warnings.push_back("control.group: there is no group " + Quoted(control.group));
  return warnings;
}

/// Does not check a file that this user may not read, since the agent's user may.
Result<> CheckHeadersFile(const std::string& path) {
  if (path.empty() || (access(path.c_str(), R_OK) != 0 && errno == EACCES)) return {};
  TRY(ParseHeadersFile(TRY(ReadTextFile(path)), path));
  return {};
}

void AddOtlpWarnings(const config::NodePolicy& policy, const OtlpPlan& plan,
                     std::vector<std::string>& warnings) {
  const auto add = [&](const std::string& warning) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  };
  std::ranges::for_each(plan.warnings, add);
  if (!policy.otlp || policy.otlp->signals.empty()) return;
  const OtlpTarget& in_file = policy.otlp->target;
  if (in_file.url.empty() && plan.targets == OtlpPlan().targets)
    add("otlp has no endpoint, so an agent pushes only if OTEL_EXPORTER_OTLP_ENDPOINT names one");
  if (const Result<> valid = CheckHeadersFile(in_file.headers_file); !valid)
    add("otlp.headers_file: " + MessageWithHint(valid.error()));
  for (const std::string& path :
       {in_file.ca_file, in_file.client_certificate, in_file.client_key}) {
    if (!path.empty() && access(path.c_str(), F_OK) != 0 && errno == ENOENT)
      add(fmt::format("otlp names the file {}, which does not exist", path));
  }
  if (!in_file.client_key.empty() && in_file.client_certificate.empty())
    add("otlp.client_key has no effect without otlp.client_certificate");
}

}  // namespace

Result<ExitStatus> CheckConfig(const CommonOptions& common) {
  LocalAgent agent = TRY(LocalAgent::Open(common.flags));
  if (agent.ConfigError()) return Failure(*agent.ConfigError());
  config::Config config = agent.Settings();
  TRY(config::AddNvidiaPlugin(config));

  const OtlpPlan otlp = config::PlanOtlp(config.policy, config::TakeOtelVariables());
  std::vector<std::string> warnings = TRY(CheckAgainstGpus(config, agent));
  AddOtlpWarnings(config.policy, otlp, warnings);
  for (const std::string& warning : warnings) Warn("warning: " + warning);

  std::string text = Printable(config.file.empty() ? "There is no config file; the defaults apply"
                                                   : config.file + " is valid") +
                     '\n';
  JsonWriter json;
  const auto setting = [&](std::string_view key, std::string_view value) {
    json.Key(key).TextOrNull(value);
    if (!value.empty()) text += fmt::format("  {:<17} {}\n", key, Printable(value));
  };
  json.Object([&] {
    json.Key("file").TextOrNull(config.file);
    json.Key("warnings").Array(warnings, [&](const std::string& warning) { json.Value(warning); });
    json.Key("settings").Object([&] {
      setting("node_name", config.node_name);
      setting("listen", ListenOf(config));
      setting("interval", fmt::format("{}s", Seconds(config.interval)));
      setting("simulate", config.simulate);
      setting("privacy", EnumName(config::EffectivePrivacy(config)));
      setting("scheduler", config.policy.scheduler ? EnumName(*config.policy.scheduler) : "");
      setting("repair_automatic", EnumName(config.policy.repair.automatic));
      setting("idle_enforce", EnumName(config.policy.idle.enforce));
      setting("amd_prefix", config.policy.amd_prefix.value_or(""));
      setting("control_group", config.policy.control.group);
      const config::KubePolicy& kube = config.policy.kube;
      setting("kube_nvidia_config", kube.nvidia_config);
      setting("kube_mig_strategy", kube.mig_strategy ? EnumName(*kube.mig_strategy) : "");
      for (const auto& [key, names] : ListsOf(config, otlp)) {
        json.Key(key).Array(names, [&](const std::string& name) { json.Value(name); });
        if (!names.empty()) text += fmt::format("  {:<17} {}\n", key, Printable(Join(names, ", ")));
      }
    });
  });
  return Print(common.json ? std::move(json).Finish() : text);
}

}  // namespace gpuward::cli
