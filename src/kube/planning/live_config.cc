#include "kube/planning/live_config.h"

#include "base/log.h"
#include "config/directories.h"
#include "config/last_good.h"
#include "config/nvidia_plugin_file.h"
#include "config/volcano_files.h"
#include "kube/volcano/config_copies.h"

namespace gpuward::kube {
namespace {

constexpr std::string_view kProgram = "kube";
constexpr const char* kKeepingOldConfig = "keeping the old config: ";

}  // namespace

std::string StateFile(const config::Config& config, const Node& node, std::string_view name) {
  return fmt::format("{}/kube-{}{}.json", config::StateDirectory(config), name,
                     node.simulation.empty() ? "" : "-simulated");
}

Result<std::unique_ptr<LiveConfig>> LiveConfig::Load(const KubeArguments& arguments) {
  auto live_config = std::make_unique<LiveConfig>();
  live_config->arguments_ = arguments;
  Result<config::Config> config = live_config->Read();
  if (!config) {
    Result<config::Config> kept =
        live_config->ReadWith(config::LastGoodReader(arguments.flags, kProgram));
    if (!kept) return Failure(config.error());
    live_config->reload_warnings_.push_back(kKeepingOldConfig + MessageWithHint(config.error()));
    config = std::move(kept);
  }
  live_config->config_ = *std::move(config);
  config::SaveLastGood(live_config->config_, kProgram);
  return live_config;
}

Result<config::Config> LiveConfig::Read() {
  watches_.clear();
  watches_.emplace_back(config::FileToLoad(arguments_.flags));  // The file may not exist yet.
  return ReadWith([this](const std::string& path) {
    watches_.emplace_back(path);
    return ReadInputFile(path);
  });
}

Result<config::Config> LiveConfig::ReadWith(const config::ReadText& read) const {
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

Result<> LiveConfig::AddVolcano(config::Config& config, const config::ReadText& read) const {
  const auto parse = [&](const std::string& given, const std::optional<volcano::ConfigMapFile>& map)
      -> Result<std::optional<DocumentValue>> {
    if (given.empty() && !map) return std::nullopt;
    if (given.empty()) return TRY(ParseYaml(map->text, map->name));
    const std::string path = AbsolutePath(given);
    return TRY(ParseYaml(config.texts[path] = TRY(read(path)), path));
  };
  const volcano::ConfigMapFiles maps = config_maps_.value_or(volcano::ConfigMapFiles());
  if (const auto file = TRY(parse(arguments_.volcano_device_config, maps.devices)))
    TRY(config::ApplyVolcanoDevices(*file, config.policy.kube.volcano));
  if (const auto file = TRY(parse(arguments_.volcano_node_config, maps.nodes)))
    TRY(config::ApplyVolcanoNodes(*file, config.node_name, config.policy.kube));
  return {};
}

// Uninstalling Volcano's own plugin deletes its ConfigMaps, and that must not lift a filter.
bool LiveConfig::AdoptConfigMaps(volcano::ConfigMapFiles maps) {
  const volcano::ConfigMapFiles before = config_maps_.value_or(volcano::ConfigMapFiles());
  volcano::ConfigMapFiles last = before;
  if (!config_maps_ && arguments_.volcano) {
    last = volcano::ReadConfigCopies(config::StateDirectory(config_));
    if (!arguments_.volcano_device_config.empty()) last.devices.reset();
    if (!arguments_.volcano_node_config.empty()) last.nodes.reset();
  }
  deleted_map_warnings_.clear();
  for (const auto& [member, kind] : {std::pair(&volcano::ConfigMapFiles::devices, "device"),
                                     std::pair(&volcano::ConfigMapFiles::nodes, "node")}) {
    if (maps.*member || !(last.*member)) continue;
    maps.*member = last.*member;
    deleted_map_warnings_.push_back(
        fmt::format("the ConfigMap volcano-vgpu-{}-config is gone, so its last content stays in "
                    "force; create it again to change that",
                    kind));
  }
  config_maps_ = std::move(maps);
  return config_maps_ != before;
}

bool LiveConfig::Refresh(const Result<volcano::ConfigMapFiles>& config_maps) {
  if (!config_maps) {
    waiting_for_ = MessageWithHint(config_maps.error());
    return false;
  }
  const bool first = !config_maps_;
  const bool changed = AdoptConfigMaps(*config_maps);
  if (first && !changed) waiting_for_.clear();
  if (!changed &&
      std::ranges::none_of(watches_, [](config::FileWatch& watch) { return watch.HasChanged(); }))
    return false;
  reload_warnings_.clear();
  Result<config::Config> next = config::CheckReload(config_, Read());
  if (!next && (first || !waiting_for_.empty())) {
    // The config files may be invalid too. In that case their last good copies are used.
    Result<config::Config> kept = ReadWith(config::LastGoodReader(arguments_.flags, kProgram));
    waiting_for_ = kept ? "" : MessageWithHint(next.error());
    reload_warnings_.push_back((kept ? kKeepingOldConfig : "nothing is offered: ") +
                               MessageWithHint(next.error()));
    if (!kept) return true;
    next = std::move(kept);
  } else if (!next) {
    reload_warnings_.push_back(kKeepingOldConfig + MessageWithHint(next.error()));
    return true;
  }
  waiting_for_.clear();
  const auto keep = [&](std::string_view key, std::string& value, const std::string& before) {
    if (std::exchange(value, before) != before)
      reload_warnings_.push_back(
          fmt::format("the change of {} takes effect only when gpuward kube restarts", key));
  };
  keep("runtime_dir", next->runtime_dir, config_.runtime_dir);
  keep("state_dir", next->state_dir, config_.state_dir);
  keep("sysroot", next->sysroot, config_.sysroot);
  keep("node_name", next->node_name, config_.node_name);
  keep("kube.kubelet_dir", next->policy.kube.kubelet_dir, config_.policy.kube.kubelet_dir);
  keep("kube.cdi_dir", next->policy.kube.cdi_dir, config_.policy.kube.cdi_dir);
  config_ = *std::move(next);
  config::SaveLastGood(config_, kProgram);
  if (const Result<> stored =
          volcano::StoreConfigCopies(config::StateDirectory(config_), *config_maps_);
      !stored)
    reload_warnings_.push_back("cannot store a copy of Volcano's ConfigMaps: " +
                               MessageWithHint(stored.error()));
  has_new_rules_ = true;
  LogInfo("reloaded the config");
  return true;
}

std::vector<std::string> LiveConfig::Warnings() const {
  std::vector<std::string> warnings = config_.warnings;
  warnings.insert(warnings.end(), reload_warnings_.begin(), reload_warnings_.end());
  warnings.insert(warnings.end(), deleted_map_warnings_.begin(), deleted_map_warnings_.end());
  return warnings;
}

Result<OfferRules> LiveConfig::RulesFor(const Node& node, std::span<const Gpu> present) {
  const config::KubePolicy& policy = config_.policy.kube;
  if (const std::string path = StateFile(config_, node, "pins");
      std::exchange(pins_path_, path) != path) {
    // The two lists have separate pin files, so that an edit of one list does not pin the other
    // list's indices again.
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
  return OfferRules{policy, excluded_->Current(), named_->Current(), present};
}

}  // namespace gpuward::kube
