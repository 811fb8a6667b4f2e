// The interface through which a command reaches its nodes, so that each command is written once.
// The local source has one node, and talks to this node's agent. The fleet source has the nodes
// that `--node` selects, and talks to the fleet's server.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/client.h"
#include "control/command.h"
#include "model/diagnostic.h"
#include "model/holders.h"
#include "model/node.h"
#include "wire/records/records.h"

namespace gpuward::cli {

/// How far one node's events have been read, and what the latest read returned.
struct EventCursor {
  bool IsAtStart() const { return node.name.empty(); }

  Node node;                           ///< Supplies the node's name and its GPUs' current indices.
  std::int64_t last_id = 0;            ///< If this is not 0, only later events are read.
  std::vector<Event> events;           ///< The events that the latest read returned, oldest first.
  std::string store_error;             ///< Why the node could not read all of its stored events.
  std::optional<WallTime> as_of = {};  ///< That of the latest `UsageReply`.
};

struct NodeStats {
  Node node;  ///< Supplies the node's name, and whether it is simulated.
  wire::UsageReply reply;
};

struct StoredDiagRuns {
  Node node;
  std::vector<DiagReport> runs;  ///< The oldest run comes first.
};

/// A connection to one node. Only the callback that receives it may use it.
class NodeClient {
 public:
  virtual ~NodeClient() = default;

  /// Returns the name for the node's `NodeResult`, without asking the node.
  virtual std::string Name() const = 0;

  /// Returns the node's snapshot, with only the GPUs that `--gpu` selects.
  virtual Result<Node> Read() = 0;

  /// Returns all GPUs, whatever `--gpu` says, with the processes that a fleet's `Read` leaves out.
  virtual Result<Node> ReadWithProcesses() = 0;

  /// Returns who held the GPUs at the last `Read`. Only a fleet's node has holders, because a local
  /// snapshot has the processes themselves.
  virtual Result<HoldersByUuid> ReadHolders() { return HoldersByUuid(); }

  /// Reads the next events of the selected GPUs into `cursor`. `period` selects the events to start
  /// with. If the caller will `follow`, a local agent that stops answering is not fatal: the error
  /// then has the code `kUnreachable`, and the caller should try again.
  virtual Result<> ReadEvents(const api::QueryParameters& period, bool follow,
                              EventCursor& cursor) = 0;

  /// Returns the summary of the selected GPUs' use in `period`.
  virtual Result<NodeStats> ReadStats(const api::QueryParameters& period) = 0;

  /// If the answer is lost, the receipt says that the outcome is unknown.
  virtual Result<Receipt> Run(const Command& command) = 0;

  /// Returns the stored diagnostic runs of the selected GPUs that `filters` select.
  virtual Result<StoredDiagRuns> ListDiagRuns(const api::QueryParameters& filters) = 0;

  /// Returns the report of a diagnostic run, so far or in the end. This renews the run's lease.
  virtual Result<DiagReport> ReadDiagRun(const std::string& id) = 0;
};

/// What a command produced for one node.
struct NodeResult {
  std::string node;
  std::optional<Error> error = {};
  std::string json = {};  ///< The node's document. With an error, it is a receipt or is empty.
};

struct AuditEntries {
  std::vector<Receipt> receipts;
  std::optional<Node> node = {};  ///< The node whose log this is. Unset for the server's log.
};

/// Use a source from one thread.
class NodeSource {
 public:
  using Visitor = std::function<Result<NodeResult>(NodeClient& client, std::size_t position)>;
  /// Returns whether it wants to be called again for this node.
  using Poller = std::function<bool(NodeClient& client, std::size_t position)>;

  virtual ~NodeSource() = default;

  virtual bool IsFleet() const = 0;

  /// Works out which nodes are meant, and returns their number. Call it before `ForEachNode`.
  virtual Result<std::size_t> SelectNodes() = 0;

  /// Calls `visit` for each node, possibly on several threads at once. A visit that fails becomes a
  /// result with an error. Unless it is `quiet`, the fleet source shows its progress on a terminal.
  virtual std::vector<NodeResult> ForEachNode(const Visitor& visit, bool quiet) = 0;

  /// Calls `poll` for each node again and again, with pauses, until it has returned false for every
  /// node. Calls for different nodes may overlap, and no node waits for another to finish.
  virtual void PollEachNode(const Poller& poll) = 0;

  virtual Result<AuditEntries> ReadAudit(api::QueryParameters parameters) = 0;

  /// Asks about all of the source's nodes at once, on a route that agents and servers both have.
  /// Returns the answer as binary records.
  virtual Result<std::string> Query(std::string_view route, api::QueryParameters parameters) = 0;

  /// Prints `text`, or with `--json` the results' documents, and reports the results' errors.
  virtual Result<ExitStatus> PrintResults(const std::vector<NodeResult>& results,
                                          const std::string& text) = 0;
};

}  // namespace gpuward::cli
