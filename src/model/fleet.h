// What a fleet's server knows of its nodes and its people. Stored records hold the numbers of these
// enums: append only.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"

namespace gpuward {

/// The readings that a node reports unasked. Append only.
inline constexpr std::array kSummaryMetrics{Metric::kUtilization,
                                            Metric::kMemoryBusy,
                                            Metric::kMemoryUsed,
                                            Metric::kMemoryTotal,
                                            Metric::kTemperature,
                                            Metric::kPower,
                                            Metric::kPowerLimit,
                                            Metric::kFanSpeed,
                                            Metric::kEccEnabled,
                                            Metric::kEccCorrectedAggregate,
                                            Metric::kEccUncorrectedAggregate};

struct GpuSummary {
  std::optional<double> operator[](Metric metric) const;

  /// Enough of one for selectors to match.
  Gpu AsGpu() const { return {vendor, index, ordinal, identity}; }

  Vendor vendor = {};
  std::optional<int> index = {};
  std::optional<int> ordinal = {};
  Identity identity = {};
  Health health = Health::kOk;
  std::string reason = {};  ///< The worst.
  Allocation allocation = Allocation::kUnavailable;
  std::optional<ComputeMode> compute_mode = {};
  std::vector<double> values = {};  ///< In the order of `kSummaryMetrics`. NaN where there is none.
};

/// A node's report.
struct NodeSummary {
  std::vector<GpuSummary> gpus = {};
  std::vector<DriverStatus> drivers = {};
  bool simulated = false;
  std::string version = {};
  std::string listen = {};  ///< Where its /metrics is, as ":9490" or with an address. May be empty.
  /// GPUs that it was expected to have, and leaves out on purpose: by a filter, or as accepted.
  std::vector<std::string> dismissed = {};
};

NodeSummary SummarizeNode(const Node& node);

/// Whether the two differ in no more than their readings.
bool SameButForReadings(const NodeSummary& a, const NodeSummary& b);

/// The report, with each GPU of the one before that it neither has nor dismisses added as lost.
NodeSummary Merge(const NodeSummary& before, NodeSummary report);

/// What tells one host from another that has a copy of its enrolment. Any part may be empty.
struct HostIdentity {
  bool operator==(const HostIdentity&) const = default;

  std::string name = {};     ///< As its agent has it, whatever name it has joined under.
  std::string address = {};  ///< As the server sees it.
  std::string product_uuid = {};
  std::string agent_run = {};          ///< Random, and new at each start of the agent.
  std::vector<std::string> gpus = {};  ///< The UUIDs of those that are there.
};

/// The UUIDs of the GPUs that the node's drivers list, and that are not lost.
std::vector<std::string> PresentUuids(const NodeSummary& summary);

/// "gpu02 at 10.0.0.2".
std::string DisplayName(const HostIdentity& host);

/// A host that has shown a node's enrolment, and is not that node.
struct RefusedHost {
  HostIdentity host = {};
  WallTime refused_at = {};
};

/// What an operator says that a node has.
struct Declaration {
  std::string node;
  int gpus = 0;
  // From a TORQUE nodes file.
  int processors = 0;
  std::vector<std::string> properties = {};
};

enum class NodeState : std::uint8_t { kUp, kDown, kDrained, kUnknown };
constexpr auto WordsOf(NodeState) { return Words("up", "down", "drained", "unknown"); }

struct NodeView {
  bool IsConnected() const { return state == NodeState::kUp || state == NodeState::kDrained; }

  std::string name;
  NodeState state = NodeState::kUnknown;
  std::string reason = {};  ///< Why it is not up.
  std::optional<WallTime> since = {};
  bool drained = false;  ///< Also while it is down.
  std::optional<Declaration> declared = {};
  std::string address = {};
  std::optional<WallTime> reported_at = {};

  int gpus = 0;  ///< That it should have.
  int missing = 0;
  int free = 0;
  std::string model = {};  ///< Of most of them.
  // These are known only while it is connected.
  std::optional<Health> health = {};
  std::string trouble = {};
  std::optional<double> utilization = {};
  std::optional<double> power_watts = {};

  int other_models = 0;      ///< GPUs that are not of `model`.
  NodeSummary summary = {};  ///< It has GPUs only if they were asked for.
  std::string host_name = {};
  std::vector<RefusedHost> refused_hosts = {};  ///< Those that are still trying.
};

/// Each may do all that the one before may. `kJoin` stands apart, and may only enrol a node.
enum class Role : std::uint8_t { kJoin, kViewer, kOperator, kAdmin };
constexpr auto WordsOf(Role) { return Words("join", "viewer", "operator", "admin"); }

struct Token {
  std::string name;
  Role role = Role::kViewer;
  WallTime created = {};
  std::optional<WallTime> expires = {};
  std::string creator = {};
  std::string hosts = {};  ///< The nodes that it may enrol. If empty, any that is new.
  bool reusable = false;
  std::int64_t revision = 0;  ///< The fleet's, when it was made.
};

/// All that a node needs to reach its server. The last three are PEM.
struct Enrolment {
  int version = 1;
  std::string node = {};
  std::string servers = {};
  std::string authority = {};
  std::string certificate = {};
  std::string key = {};
};

/// How an agent's warning begins while its link is down.
inline constexpr std::string_view kNotConnected = "this node is not connected to its fleet: ";

}  // namespace gpuward
