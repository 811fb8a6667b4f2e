// The config as `gpuward kube` needs it: followed as its files change, and with its indices pinned.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/file_watch.h"
#include "config/pin_file.h"
#include "kube/offer/allotment.h"
#include "kube/volcano/cluster.h"

namespace gpuward::kube {

/// From the command line or the environment. An empty one is not given.
struct Arguments {
  config::Flags flags;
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

/// "kube-NAME.json" in the state directory. A simulation has its own.
std::string StateFile(const config::Config& config, const Node& node, std::string_view name);

class Settings {
 public:
  static Result<std::unique_ptr<Settings>> Load(const Arguments& arguments);

  /// Whether a file has changed, or one of Volcano's ConfigMaps. If the new config is an error, the
  /// old one stays.
  bool Refresh(const Result<volcano::ConfigFiles>& config_maps);

  /// Why nothing may be offered yet: those ConfigMaps could hold a filter. Empty once they are in.
  const std::string& Lack() const { return lack_; }

  const config::Config& Current() const { return config_; }
  std::vector<std::string> Warnings() const;

  /// They last until the next call of either. It fails if the stored pins are damaged.
  Result<Rules> RulesFor(const Node& node, std::span<const Gpu> present);

 private:
  /// Starts to watch each file before it reads it.
  Result<config::Config> Read();
  Result<config::Config> ReadWith(const config::ReadText& read) const;
  Result<> AddVolcano(config::Config& config, const config::ReadText& read) const;
  /// Whether they differ from the last.
  bool Take(volcano::ConfigFiles maps);

  Arguments arguments_;
  config::Config config_;
  std::optional<volcano::ConfigFiles> config_maps_;
  std::vector<std::string> vanished_;  // Warnings.
  std::string lack_;
  std::vector<config::FileWatch> watches_;
  std::vector<std::string> reload_warnings_;
  bool has_new_rules_ = true;
  std::string pins_path_;
  std::optional<config::StoredFilter> excluded_;
  std::optional<config::StoredFilter> named_;
};

}  // namespace gpuward::kube
