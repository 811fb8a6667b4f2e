// `--gpu`.
#pragma once

#include "cli/commands/commands.h"
#include "cli/source/local_agent.h"
#include "model/selector.h"

namespace gpuward::cli {

/// Reads the node again and again, narrowed to the GPUs that the user named.
class Selection {
 public:
  static Result<Selection> Open(const Invocation& invocation, Need need = Need::kAnyAgent);

  /// For a command about the past. A selector may then name a card that has left the node, and it
  /// is the agent that checks it.
  static Result<Selection> OpenForHistory(const Invocation& invocation,
                                          Need need = Need::kAnyAgent);

  /// The first read fixes which GPUs are meant, so that a renumbering cannot change that.
  Result<Node> Read();

  const config::Config& Settings() const { return source_.Settings(); }
  NodeSource& Agent() { return source_; }

  /// After the first read.
  const std::vector<Selector>& Selectors() const { return selectors_; }
  /// Likewise: `more`, and what tells the agent which GPUs are meant.
  api::Parameters WithGpus(api::Parameters more = {}) const;

 private:
  Selection(NodeSource source, std::vector<Selector> selectors)
      : source_(std::move(source)), selectors_(std::move(selectors)) {}

  NodeSource source_;
  std::vector<Selector> selectors_;
  bool for_history_ = false;
  bool fixed_ = false;
  int agent_ = 0;
};

/// With `visible` worked out, and each index as its UUID. Each has to match.
Result<std::vector<Selector>> Resolve(const std::vector<Selector>& selectors, const Node& node);

/// One read of a `Selection`.
Result<Node> ReadSelected(const Invocation& invocation);

}  // namespace gpuward::cli
