#include "kube/settings.h"

#include "base/log.h"
#include "config/directories.h"
#include "config/last_good.h"
#include "config/nvidia_plugin_file.h"
#include "config/volcano_files.h"
#include "kube/volcano/config_copies.h"

namespace gpuward::kube {
namespace {

constexpr std::string_view kProgram = "kube";
constexpr const char* kKeeping = "keeping the old config: ";

}  // namespace

std::string StateFile(const config::Config& config, const Node& node, std::string_view name) {
  return fmt::format("{}/kube-{}{}.json", config::StateDirectory(config), name,
                     node.simulation.empty() ? "" : "-simulated");
}

Result<std::unique_ptr<Settings>> Settings::Load(const Arguments& arguments) {
  auto settings = std::make_unique<Settings>();
  settings->arguments_ = arguments;
  Result<config::Config> config = settings->Read();
  if (!config) {
    Result<config::Config> kept = settings->ReadWith(config::CopiesFor(arguments.flags, kProgram));
    if (!kept) return Failure(config.error());
    settings->reload_warnings_.push_back(kKeeping + OneLine(config.error()));
    config = std::move(kept);
  }
  settings->config_ = *std::move(config);
  config::KeepCopies(settings->config_, kProgram);
  return settings;
}

Result<config::Config> Settings::Read() {
  watches_.clear();
  watches_.emplace_back(config::FileToLoad(arguments_.flags));  // It may not be there yet.
  return ReadWith([this](const std::string& path) {
    watches_.emplace_back(path);
    return ReadInputFile(path);
  });
}

Result<config::Config> Settings::ReadWith(const config::ReadText& read) const {
  config::Config config = TRY(config::Load(arguments_.flags, read));
  config::KubePolicy& policy = config.policy.kube;
  if (!arguments_.kubelet_dir.empty()) policy.kubelet_dir = AbsolutePath(arguments_.kubelet_dir);
  if (!arguments_.cdi_dir.empty()) policy.cdi_dir = AbsolutePath(arguments_.cdi_dir);
  if (!arguments_.nvidia_config.empty())
    policy.nvidia_config = AbsolutePath(arguments_.nvidia_config);
  TRY(config::AddNvidiaPlugin(config, read));
  policy.dra = arguments_.dra;
  policy.volcano.enabled = arguments_.volcano;
  if (arguments_.volcano) TRY(AddVolcano(config, read));
  return config;
}

Result<> Settings::AddVolcano(config::Config& config, const config::ReadText& read) const {
  const auto parse =
      [&](const std::string& given,
          const std::optional<volcano::ConfigFile>& map) -> Result<std::optional<Yaml>> {
    if (given.empty() && !map) return std::nullopt;
    if (given.empty()) return TRY(ParseYaml(map->text, map->name));
    const std::string path = AbsolutePath(given);
    return TRY(ParseYaml(config.texts[path] = TRY(read(path)), path));
  };
  const volcano::ConfigFiles maps = config_maps_.value_or(volcano::ConfigFiles());
  if (const auto file = TRY(parse(arguments_.volcano_device_config, maps.devices)))
    TRY(config::ApplyVolcanoDevices(*file, config.policy.kube.volcano));
  if (const auto file = TRY(parse(arguments_.volcano_node_config, maps.nodes)))
    TRY(config::ApplyVolcanoNodes(*file, config.node_name, config.policy.kube));
  return {};
}

// Uninstalling Volcano's own plugin deletes its ConfigMaps, and that must not lift a filter.
bool Settings::Take(volcano::ConfigFiles maps) {
  const volcano::ConfigFiles before = config_maps_.value_or(volcano::ConfigFiles());
  volcano::ConfigFiles last = before;
  if (!config_maps_ && arguments_.volcano) {
    last = volcano::ReadConfigCopies(config::StateDirectory(config_));
    if (!arguments_.volcano_device_config.empty()) last.devices.reset();
    if (!arguments_.volcano_node_config.empty()) last.nodes.reset();
  }
  vanished_.clear();
  for (const auto& [member, kind] : {std::pair(&volcano::ConfigFiles::devices, "device"),
                                     std::pair(&volcano::ConfigFiles::nodes, "node")}) {
    if (maps.*member || !(last.*member)) continue;
    maps.*member = last.*member;
    vanished_.push_back(fmt::format(
        "the ConfigMap volcano-vgpu-{}-config is gone, so its last content stays in force; "
        "create it again to change that",
        kind));
  }
  config_maps_ = std::move(maps);
  return config_maps_ != before;
}

bool Settings::Refresh(const Result<volcano::ConfigFiles>& config_maps) {
  if (!config_maps) {
    lack_ = OneLine(config_maps.error());
    return false;
  }
  const bool first = !config_maps_;
  const bool changed = Take(*config_maps);
  if (first && !changed) lack_.clear();
  if (!changed &&
      std::ranges::none_of(watches_, [](config::FileWatch& watch) { return watch.HasNews(); }))
    return false;
  reload_warnings_.clear();
  Result<config::Config> next = config::Reloaded(config_, Read());
  if (!next && (first || !lack_.empty())) {
    // The files may be bad too, and then their last good copies serve.
    Result<config::Config> kept = ReadWith(config::CopiesFor(arguments_.flags, kProgram));
    lack_ = kept ? "" : OneLine(next.error());
    reload_warnings_.push_back((kept ? kKeeping : "nothing is offered: ") + OneLine(next.error()));
    if (!kept) return true;
    next = std::move(kept);
  } else if (!next) {
    reload_warnings_.push_back(kKeeping + OneLine(next.error()));
    return true;
  }
  lack_.clear();
  const auto keep = [&](std::string_view key, std::string& value, const std::string& before) {
    if (std::exchange(value, before) != before)
      reload_warnings_.push_back(
          fmt::format("the change of {} takes a restart of gpuward kube", key));
  };
  keep("runtime_dir", next->runtime_dir, config_.runtime_dir);
  keep("state_dir", next->state_dir, config_.state_dir);
  keep("sysroot", next->sysroot, config_.sysroot);
  keep("node_name", next->node_name, config_.node_name);
  keep("kube.kubelet_dir", next->policy.kube.kubelet_dir, config_.policy.kube.kubelet_dir);
  keep("kube.cdi_dir", next->policy.kube.cdi_dir, config_.policy.kube.cdi_dir);
  config_ = *std::move(next);
  config::KeepCopies(config_, kProgram);
  if (const Result<> stored =
          volcano::StoreConfigCopies(config::StateDirectory(config_), *config_maps_);
      !stored)
    reload_warnings_.push_back("no copy of Volcano's ConfigMaps is kept: " +
                               OneLine(stored.error()));
  has_new_rules_ = true;
  LogInfo("reloaded the config");
  return true;
}

std::vector<std::string> Settings::Warnings() const {
  std::vector<std::string> warnings = config_.warnings;
  warnings.insert(warnings.end(), reload_warnings_.begin(), reload_warnings_.end());
  warnings.insert(warnings.end(), vanished_.begin(), vanished_.end());
  return warnings;
}

Result<Rules> Settings::RulesFor(const Node& node, std::span<const Gpu> present) {
  const config::KubePolicy& policy = config_.policy.kube;
  if (const std::string path = StateFile(config_, node, "pins");
      std::exchange(pins_path_, path) != path) {
    // Apart, so that an edit of one list does not pin the other's indices anew.
    excluded_.emplace(path, true);
    named_.emplace(StateFile(config_, node, "resource-pins"), true);
    has_new_rules_ = true;
  }
  if (has_new_rules_) {
    TRY(excluded_->Prepare(ExcludedBy(policy)));
    TRY(named_->Prepare(NamedBy(policy)));
    excluded_->Set(ExcludedBy(policy));
    named_->Set(NamedBy(policy));
    has_new_rules_ = false;
  }
  excluded_->Resolve(present);
  named_->Resolve(present);
  return Rules{policy, excluded_->Current(), named_->Current(), present};
}

}  // namespace gpuward::kube
