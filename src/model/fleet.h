// What a fleet's server knows about its nodes and its access tokens, as plain values. Stored
// records hold the numbers of these enums, so add new values only at the end of an enum.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/job_activity.h"
#include "model/node.h"

namespace gpuward {

/// The metrics that a node sends in every report. Reports hold them by position, so add new metrics
/// at the end.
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
                                            Metric::kEccUncorrectedAggregate,
                                            Metric::kPcieMaxGeneration,
                                            Metric::kPcieLanes};

/// A job, a pod or a user that holds a GPU, through a scheduler's claim or through a process.
struct GpuHolder {
  std::optional<OwnerKind> kind = {};  ///< Empty for a user's processes that have no owner.
  std::string id = {};                 ///< The ID of the job or the container, or the pod's name.
  std::string account = {};
  std::string pod_namespace = {};
  std::string user = {};  ///< Empty if it is unknown, or if the reader may not see it.
  bool claimed = false;   ///< A scheduler has assigned the GPU to the holder.

  bool operator==(const GpuHolder&) const = default;
};

/// One GPU in a node's report: its identity, its state and a few of its readings.
struct GpuSummary {
  /// Returns nothing if the metric has no value, or is not in `kSummaryMetrics`.
  std::optional<double> operator[](Metric metric) const;

  /// Returns a `Gpu` that has only the members that selectors match on.
  Gpu AsGpu() const { return {vendor, index, ordinal, identity}; }

  Vendor vendor = {};
  std::optional<int> index = {};
  std::optional<int> ordinal = {};
  Identity identity = {};
  Health health = Health::kOk;
  std::string reason = {};  ///< The message of the most severe finding.
  Allocation allocation = Allocation::kUnavailable;
  std::optional<ComputeMode> compute_mode = {};
  /// The readings in the order of `kSummaryMetrics`, with NaN for a missing reading.
  std::vector<double> values = {};
  std::vector<GpuHolder> holders = {};
  std::string serial = {};
  std::string vbios = {};
  std::optional<int> links = {};  ///< How many GPU-to-GPU links are up.
  // These two are of the same finding as `reason`.
  std::string code = {};
  std::string action = {};
  /// For how long all the GPU's processes and claims have left it idle. It is 0 and no lower bound
  /// if any of them works. It is empty if that is not known, or if nobody holds the GPU.
  std::optional<double> idle_seconds = {};
  bool idle_is_lower_bound = false;  ///< The GPU may have been idle for longer.
};

/// The short report that a node sends to its server regularly, and whenever its state changes.
struct NodeSummary {
  static constexpr std::size_t kMaxFindings = 16;

  std::vector<GpuSummary> gpus = {};
  std::vector<DriverStatus> drivers = {};
  bool simulated = false;
  std::string version = {};
  /// Where the node serves /metrics, as ":9490" or "10.0.0.2:9490". It may be empty.
  std::string listen = {};
  /// The UUIDs of GPUs that the server expects and the node leaves out on purpose, because a filter
  /// excludes them or an operator has accepted their removal. They do not count as lost.
  std::vector<std::string> excluded_uuids = {};
  std::vector<HealthReason> findings = {};  ///< The findings of the node itself, worst first.
  bool runs_diag = false;  ///< The agent's release knows the actions of `gpuward diag`.
  std::vector<JobActivity> jobs = {};
  /// The agent's release knows the actions of `gpuward repair`, and passes a drain on to its
  /// scheduler.
  bool runs_repairs = false;
  DrainStatus drain = {};
  std::vector<Repair> repairs = {};
};

NodeSummary SummarizeNode(const Node& node);

/// Whether the two reports show the same GPUs, drivers and findings, ignoring readings.
bool EqualIgnoringReadings(const NodeSummary& a, const NodeSummary& b);

/// Returns `report` with the GPUs that have disappeared since `before` added as lost. A GPU that
/// the report lists in `excluded_uuids` is not added.
NodeSummary AddLostGpus(const NodeSummary& before, NodeSummary report);

/// The facts by which the server tells apart two machines that present the same enrolment, as
/// cloned disks do. Any member may be empty.
struct HostIdentity {
  bool operator==(const HostIdentity&) const = default;

  std::string name = {};          ///< The agent's own name, which may not be the enrolled name.
  std::string address = {};       ///< The address from which the server sees the connection.
  std::string product_uuid = {};  ///< The machine's DMI product UUID.
  std::string agent_run = {};     ///< A random ID that changes at each start of the agent.
  std::vector<std::string> gpus = {};  ///< The UUIDs of the GPUs that are present.
};

/// Returns the UUIDs of the GPUs that the node's drivers list, and that are not lost.
std::vector<std::string> PresentUuids(const NodeSummary& summary);

/// Returns a name for messages, such as "gpu02 at 10.0.0.2".
std::string DisplayName(const HostIdentity& host);

/// A machine that the server refused because it presented the enrolment of a different machine.
struct RefusedHost {
  HostIdentity host = {};
  WallTime refused_at = {};
};

/// An operator's statement of what a node should have. The server uses it to notice missing GPUs.
struct NodeDeclaration {
  std::string node;
  int gpus = 0;
  // These two members come from a TORQUE nodes file.
  int processors = 0;
  std::vector<std::string> properties = {};
};

/// Says that one of a node's GPUs has a UUID that another node reports too.
struct DuplicateUuid {
  std::string uuid = {};
  std::string other_node = {};
};

enum class NodeState : std::uint8_t { kUp, kDown, kDrained, kUnknown };
constexpr auto EnumNamesOf(NodeState) { return NameList("up", "down", "drained", "unknown"); }

/// One node as the server shows it to clients. It combines the node's connection state, the
/// operator's settings for the node, and totals from the node's latest report.
struct NodeView {
  bool IsConnected() const { return state == NodeState::kUp || state == NodeState::kDrained; }

  std::string name;
  NodeState state = NodeState::kUnknown;
  std::string reason = {};             ///< Why the node is not up.
  std::optional<WallTime> since = {};  ///< When the node entered `state`.
  bool drained = false;  ///< An operator has drained the node, which may also be down.
  std::optional<NodeDeclaration> declared = {};
  std::string address = {};
  std::optional<WallTime> reported_at = {};

  int gpus = 0;            ///< How many GPUs the node should have.
  int missing = 0;         ///< How many of those GPUs the node does not report.
  int free = 0;            ///< How many GPUs can take a new job.
  std::string model = {};  ///< The most common model among the node's GPUs.
  // The health, utilization and power are known only while the node is connected.
  std::optional<Health> health = {};  ///< The worst health of any GPU, or of the node itself.
  /// Why the health is not `ok`. For a drained node that is not connected, why it was drained.
  std::string problem = {};
  std::optional<double> utilization = {};  ///< The mean over the GPUs.
  std::optional<double> power_watts = {};  ///< The sum over the GPUs.

  int other_models = 0;      ///< How many GPUs have a model other than `model`.
  NodeSummary summary = {};  ///< The summary lists GPUs only if the client asked for them.
  std::string host_name = {};
  std::vector<RefusedHost> refused_hosts = {};  ///< Only hosts that still try to connect.
  std::vector<DuplicateUuid> duplicate_uuids = {};
};

/// What the holder of a token may do. An operator may do all that a viewer may, and an admin all
/// that an operator may. `kJoin` is separate, and allows only the enrolment of a node.
enum class Role : std::uint8_t { kJoin, kViewer, kOperator, kAdmin };
constexpr auto EnumNamesOf(Role) { return NameList("join", "viewer", "operator", "admin"); }

/// The server's record of an access token. The record does not hold the token's secret.
struct Token {
  std::string name;
  Role role = Role::kViewer;
  WallTime created = {};
  std::optional<WallTime> expires = {};
  std::string creator = {};
  /// A host list of the nodes that a join token may enrol. If the list is empty, the token may
  /// enrol any new node.
  std::string hosts = {};
  bool reusable = false;  ///< Whether a join token may be used more than once.
  /// The database's revision when the token was created. A revoked node can join again only with a
  /// token that was created after the revocation.
  std::int64_t revision = 0;
};

/// The addresses and credentials that a node gets when it joins a fleet, and with which it connects
/// to its server. `authority`, `certificate` and `key` are in PEM format.
struct Enrolment {
  int version = 1;
  std::string node = {};
  std::string servers = {};
  std::string authority = {};
  std::string certificate = {};
  std::string key = {};
};

/// The start of the warning that an agent shows while its fleet connection is down.
inline constexpr std::string_view kNotConnectedPrefix = "this node is not connected to its fleet: ";

}  // namespace gpuward
