// Applies the option `--gpu` to this node.
#pragma once

#include "cli/options.h"
#include "cli/source/local_agent.h"
#include "model/selector.h"

namespace gpuward::library {
struct DeviceVisibility;
}  // namespace gpuward::library

namespace gpuward::cli {

/// Reads this node's snapshots, narrowed to the GPUs that the user selected. Use each instance from
/// one thread.
class GpuSelection {
 public:
  static Result<GpuSelection> Open(const CommonOptions& common, AgentKind kind = AgentKind::kAny);

  /// Use this for a command about the past. A selector may then name a card that has left the node,
  /// so the agent validates it against its history.
  static Result<GpuSelection> OpenForHistory(const CommonOptions& common,
                                             AgentKind kind = AgentKind::kAny);

  /// The first read resolves indices to UUIDs, so that the selection survives a renumbering.
  Result<Node> Read();

  const config::Config& Settings() const { return agent_.Settings(); }
  LocalAgent& Agent() { return agent_; }

  /// The selectors are resolved only after the first read.
  const std::vector<Selector>& Selectors() const { return selectors_; }
  /// Selects only these GPUs and partitions from now on. Call it after a read.
  void NarrowTo(const std::vector<std::string>& uuids);
  /// Returns `more`, plus the query parameters that select the same GPUs. Call it after a read.
  api::QueryParameters WithGpus(api::QueryParameters more = {}) const;

 private:
  GpuSelection(LocalAgent agent, std::vector<Selector> selectors)
      : agent_(std::move(agent)), selectors_(std::move(selectors)) {}

  LocalAgent agent_;
  std::vector<Selector> selectors_;
  bool for_history_ = false;
  bool resolved_ = false;
  int agent_pid_ = 0;
};

/// Returns the selectors of `--gpu`, or `all` if the option was left out.
Result<std::vector<Selector>> ParseGpuOption(const CommonOptions& common);

/// Returns the batch job that this process belongs to. Outside a job, its ID is empty.
Owner OwnBatchJob();

/// Lists the node's GPUs and partitions for `ResolveVisibility`. The list points into `node`.
std::vector<library::DeviceVisibility> DeviceAccessesOf(const Node& node);

/// Whether the GPU is in MIG mode but has no instance, so that nothing can run on it.
bool IsMigWithoutInstances(const Gpu& gpu);

/// Replaces `visible` and each index by UUIDs. It fails if a selector matches no GPU.
Result<std::vector<Selector>> ResolveSelectors(const std::vector<Selector>& selectors,
                                               const Node& node);

/// Opens a `GpuSelection`, and reads it once.
Result<Node> ReadSelected(const CommonOptions& common);

}  // namespace gpuward::cli
