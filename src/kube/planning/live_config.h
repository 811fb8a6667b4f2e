// The config of `gpuward kube`. It is reloaded when its files change, and the GPU indices in it are
// pinned to UUIDs (see `OfferRules`). It is for one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/file_watch.h"
#include "config/pin_file.h"
#include "kube/offer/assignment.h"
#include "kube/volcano/cluster_cache.h"

namespace gpuward::kube {

/// The options from the command line or the environment. An empty string means that the option was
/// not given.
struct KubeArguments {
  config::FlagValues flags;
  std::string kubelet_dir;
  std::string cdi_dir;
  std::string nvidia_config;
  std::string kubeconfig;
  std::string probes;
  bool volcano = false;
  std::string volcano_node_config;
  std::string volcano_device_config;
  bool dra = false;
};

/// Returns the path of "kube-NAME.json" in the state directory. A simulation has separate files.
std::string StateFile(const config::Config& config, const Node& node, std::string_view name);

class LiveConfig {
 public:
  static Result<std::unique_ptr<LiveConfig>> Load(const KubeArguments& arguments);

  /// Reloads the config if a file or one of Volcano's ConfigMaps has changed, and returns whether
  /// one has. If the new config is invalid, the old config stays in force.
  bool Refresh(const Result<volcano::ConfigMapFiles>& config_maps);

  /// Returns why nothing may be offered yet, or an empty string. Volcano's ConfigMaps could exclude
  /// GPUs, so they have to be read first.
  const std::string& WaitingFor() const { return waiting_for_; }

  const config::Config& Current() const { return config_; }
  std::vector<std::string> Warnings() const;

  /// Returns the rules for the node's GPUs. The rules are valid until the next call of this
  /// function or of `Refresh`. Fails if the stored pins are damaged.
  Result<OfferRules> RulesFor(const Node& node, std::span<const Gpu> present);

 private:
  /// Reads the config. Each file is watched before it is read, so that no change is missed.
  Result<config::Config> Read();
  Result<config::Config> ReadWith(const config::ReadText& read) const;
  Result<> AddVolcano(config::Config& config, const config::ReadText& read) const;
  /// Adopts the ConfigMaps, and returns whether they differ from the previous ones.
  bool AdoptConfigMaps(volcano::ConfigMapFiles maps);

  KubeArguments arguments_;
  config::Config config_;
  std::optional<volcano::ConfigMapFiles> config_maps_;
  std::vector<std::string> deleted_map_warnings_;
  std::string waiting_for_;
  std::vector<config::FileWatch> watches_;
  std::vector<std::string> reload_warnings_;
  bool has_new_rules_ = true;
  std::string pins_path_;
  std::optional<config::StoredFilter> excluded_;
  std::optional<config::StoredFilter> named_;
};

}  // namespace gpuward::kube
