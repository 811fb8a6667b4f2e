// The messages and stored records about commands and fleets, and their conversion to and from
// bytes. The order in which messages.cc lists each struct's fields is the format. Any thread may
// call these functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "control/command.h"
#include "model/diagnostic.h"
#include "model/event.h"
#include "model/fleet.h"

namespace gpuward::wire {

/// An agent sends this request to the probe that it has started for one command.
struct ControlRequest {
  Identity gpu;
  Instruction instruction;
  bool apply = false;  ///< If false, the probe only reads the setting.
};

/// The probe's answer to a `ControlRequest`.
struct ControlReply {
  std::optional<Error> failure = {};
  SettingState setting = {};  ///< The state of the setting after the request.
};

/// An HTTP GET request that the server passes on to a node.
struct NodeQuery {
  std::int64_t request_id = 0;
  std::string route = {};
  std::string parameters = {};
};

/// A node's HTTP response to a `NodeQuery`, or one part of a large response.
struct NodeQueryResult {
  std::int64_t request_id = 0;
  int status = 0;
  std::string body = {};
  bool has_more = false;  ///< The next result with this request ID continues the body.
};

/// The server sends a welcome when a node connects, and a second welcome when it admits the node.
struct ServerWelcome {
  std::chrono::nanoseconds report_interval{};
  /// After losing its connection, the node reconnects at a random moment within this time.
  std::chrono::nanoseconds reconnect_window{};
  std::vector<GpuSummary> expected_gpus = {};
  /// Set in the first welcome: the node must introduce its host and wait for the second welcome.
  /// Agents of release 1 do not know this field. They report at once, and the server identifies
  /// their host by that report, which lets a fleet upgrade its server before its agents.
  bool wants_introduction = false;
  bool keeps_records = false;  ///< The server answers each `RecordBatch`.
};

/// A command for a node, with its deadlines. The deadlines are times since the node's boot, so the
/// clocks of the two machines need not agree.
struct DispatchedCommand {
  Command command;
  std::chrono::nanoseconds accept_by{};  ///< The node refuses a command that arrives later.
  std::chrono::nanoseconds start_by{};   ///< The node does not start the command after this time.
};

/// One of a node's records, in the form in which it is stored. wire/records/shared_records.h has
/// the kinds. The kind is a plain number, so that a server can skip a kind that it does not know.
struct EncodedRecord {
  std::uint8_t kind = 0;
  std::string bytes = {};
};

/// The records that changed between two positions in a node's change log. The server stores a batch
/// only if `after` is the position that it has reached, so a batch that arrives twice, or late
/// through another replica, changes nothing.
struct RecordBatch {
  std::string log_id = {};  ///< A random ID, which is new whenever the node starts a new database.
  std::int64_t after = 0;
  std::int64_t through = 0;
  std::vector<EncodedRecord> records = {};
  bool simulated = false;
};

/// The server's answer to a `RecordBatch`. A node sends no other batch until it has the answer.
struct RecordAck {
  /// The position after which the next batch must start. It is empty if the server could not take
  /// the batch, and the node then tries again later.
  std::optional<std::int64_t> stored_through = {};
  /// How often the node is to send running totals. It sends all other changes at once.
  std::chrono::nanoseconds progress_period{};
};

/// The ALPN name of a fleet connection, which carries `FromNode` and `FromServer` messages.
inline constexpr std::string_view kFleetProtocol = "gpuward/1";
inline constexpr std::size_t kMaxFleetMessageBytes = std::size_t{1} << 20;
inline constexpr std::size_t kMaxReceiptsMessageBytes = std::size_t{256} << 10;
/// The limit on the whole body of a query's answer, and the size of the parts in which it is sent.
inline constexpr std::size_t kMaxAnswerBytes = std::size_t{16} << 20;
inline constexpr std::size_t kAnswerPartBytes = std::size_t{256} << 10;

/// Either end closes a fleet connection after this long without a message.
constexpr std::chrono::nanoseconds SilenceTimeout(std::chrono::nanoseconds report_interval) {
  return 3 * report_interval + std::chrono::seconds(5);
}

/// One message from an agent to the server. Most messages set `sent_at` and one other field.
struct FromNode {
  std::chrono::nanoseconds sent_at{};  ///< The time since the node's boot.
  std::optional<NodeSummary> report = {};
  std::string accepted_command_id = {};  ///< This command arrived in time. Its receipt follows.
  std::vector<Receipt> receipts = {};
  std::optional<NodeQueryResult> result = {};
  bool stopping = false;  ///< The agent is exiting.
  std::optional<HostIdentity> introduction = {};
  std::optional<RecordBatch> records = {};
};

/// One message from the server to an agent. The server answers each report with an empty message,
/// which shows that the server is still running.
struct FromServer {
  std::optional<ServerWelcome> welcome = {};
  std::optional<DispatchedCommand> dispatch = {};
  std::optional<NodeQuery> query = {};
  std::vector<std::string> stored_receipt_ids = {};  ///< The node need not send these again.
  /// The server has no outcome for these commands. The node must send the receipt of each, and
  /// must never start a command that it first hears of in this list.
  std::vector<Command> unresolved_commands = {};
  std::string certificate = {};        ///< A renewed certificate for the node's present key.
  std::string disconnect_reason = {};  ///< Set in the last message before the server disconnects.
  std::optional<RecordAck> record_ack = {};
  /// Whether the node is drained. It is set with each welcome, and whenever it changes.
  std::optional<bool> drained = {};
  std::vector<CardFaults> card_faults = {};  ///< What other nodes know about this node's cards.
  /// A verdict for each of the node's jobs that also runs on other nodes. It is set when one
  /// changes.
  std::optional<std::vector<JobVerdict>> job_verdicts = {};
  std::string drain_reason = {};  ///< The operator's reason. It goes with `drained`.
  /// It is set whenever it changes. A new connection starts with no repair permitted.
  std::optional<RepairPermit> repair_permit = {};
};

/// The part of a node's stored record that changes when the node joins, or when an operator acts.
struct NodeSpec {
  /// The node's public key, in DER. It is empty if the node has not joined or is revoked.
  std::string key = {};
  std::optional<WallTime> revoked_at = {};
  std::optional<std::string> drain_reason = {};  ///< Set while the node is drained.
  std::optional<NodeDeclaration> declared = {};
  bool removed = false;
  /// The fleet's revision when the node was last revoked. The node cannot join again with an older
  /// token.
  std::int64_t revoked_at_revision = 0;
  std::vector<RefusedHost> refused_hosts = {};      ///< Other hosts that have presented `key`.
  std::vector<std::string> permitted_repairs = {};  ///< The IDs that the breaker has let start.
};

/// The part of a node's stored record that is written by the replica to which the node last
/// connected. A replica is one of the server processes that share a fleet's database.
struct NodeStatus {
  std::int64_t session = 0;  ///< This number rises with each new connection of the node.
  std::string replica = {};
  bool connected = false;
  std::string down_reason = {};
  WallTime since = {};  ///< When the node last connected or disconnected.
  std::string address = {};
  std::optional<WallTime> reported_at = {};
  NodeSummary summary = {};
  HostIdentity host = {};
  /// The key that `host` presented. If a new join has changed the key, `host` is out of date.
  std::string host_key = {};
  /// The GPUs of the first host that presented `host_key`, for as long as any of them is expected.
  std::vector<std::string> original_gpus = {};
};

/// A message between replicas. It is either a command or a query for a node that is connected to
/// the recipient, or the receipt or result that answers such a request.
struct ReplicaMessage {
  std::string sender = {};
  std::int64_t request_id = 0;
  std::string node = {};
  std::optional<Command> command = {};
  std::optional<NodeQuery> query = {};
  std::optional<Receipt> receipt = {};
  std::optional<NodeQueryResult> result = {};
  std::chrono::nanoseconds age{};  ///< How old the command was when this message was sent.
};

/// The body of an HTTP response from an agent or a server, in the binary form that gpuward's own
/// programs ask for in place of JSON.
struct ApiReply {
  std::vector<Receipt> receipts = {};
  std::vector<NodeView> nodes = {};
  std::vector<Token> tokens = {};
  std::string secret = {};  ///< The text of a token that has just been created.
  std::optional<Enrolment> enrolment = {};
  std::vector<DiagReport> diag_reports = {};
};

/// Encodes one of the types that messages.cc lists with `GPUWARD_MESSAGE`.
template <typename Message>
std::string ToBytes(const Message& message);

/// Decodes untrusted bytes. Returns nothing if the bytes are damaged.
template <typename Message>
std::optional<Message> FromBytes(std::string_view bytes);

}  // namespace gpuward::wire
