// What is said and stored about commands and fleets, to and from bytes. fleet_messages.cc has each
// struct's fields in the order that is its format.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "control/command.h"
#include "model/fleet.h"

namespace gpuward::wire {

/// From an agent to a probe that it has started for one command.
struct ControlRequest {
  Identity gpu;
  Instruction instruction;
  bool apply = false;  ///< If not, it is only read.
};

struct ControlReply {
  std::optional<Error> failure = {};
  SettingState setting = {};  ///< Afterwards.
};

/// A GET, which the server passes on to a node.
struct NodeQuery {
  std::int64_t ticket = 0;
  std::string route = {};
  std::string parameters = {};
  bool takes_parts = false;  ///< The answer may come in several messages.
};

struct NodeQueryResult {
  std::int64_t ticket = 0;
  int status = 0;
  std::string body = {};
  bool continues = false;  ///< The next result with this ticket has more of the body.
};

struct Welcome {
  std::chrono::nanoseconds interval{};  ///< Between reports.
  std::chrono::nanoseconds spread{};    ///< Over which the fleet is to come back after a break.
  std::vector<GpuSummary> expected = {};
  /// The node is to say which host it is, and to wait for a welcome without this. An agent that
  /// does not know this field reports at once, and is judged by its first report.
  bool wants_introduction = false;
};

/// Its times are since the node's boot, so that no two machines' clocks need agree.
struct DispatchedCommand {
  Command command;
  std::chrono::nanoseconds take_by{};
  std::chrono::nanoseconds start_by{};
};

/// The name under which both ends of a link agree on the next two.
inline constexpr std::string_view kLinkProtocol = "gpuward/1";
inline constexpr std::size_t kLargestLinkMessage = std::size_t{1} << 20;
inline constexpr std::size_t kLargestReceiptsMessage = std::size_t{256} << 10;
/// Of the body of a query's answer, and of each of the parts in which it is sent.
inline constexpr std::size_t kLargestAnswer = std::size_t{16} << 20;
inline constexpr std::size_t kAnswerPart = std::size_t{256} << 10;

/// After this long without a message, either end takes the link for broken.
constexpr std::chrono::nanoseconds LongestSilence(std::chrono::nanoseconds interval) {
  return 3 * interval + std::chrono::seconds(5);
}

struct FromNode {
  std::chrono::nanoseconds clock{};  ///< Since its boot.
  std::optional<NodeSummary> report = {};
  std::string taken = {};  ///< A command's ID.
  std::vector<Receipt> receipts = {};
  std::optional<NodeQueryResult> result = {};
  bool leaving = false;
  std::optional<HostIdentity> introduction = {};
};

/// One that is empty answers a report, and shows that the server lives.
struct FromServer {
  std::optional<Welcome> welcome = {};
  std::optional<DispatchedCommand> dispatch = {};
  std::optional<NodeQuery> query = {};
  std::vector<std::string> stored = {};  ///< Receipts' IDs.
  std::vector<Command> inquiries = {};   ///< Whose outcome is not known. They must not start now.
  std::string certificate = {};          ///< A newer one for the same key.
  std::string farewell = {};             ///< Why the server is hanging up.
};

/// What people have decided about a node.
struct NodeSpec {
  std::string key = {};  ///< Its fingerprint. Empty if the node has not joined, or is revoked.
  std::optional<WallTime> revoked_at = {};
  std::optional<std::string> drain = {};
  std::optional<Declaration> declared = {};
  bool removed = false;
  /// The fleet's revision at its last revocation. No older token ever joins it again.
  std::int64_t revoked_in = 0;
  std::vector<RefusedHost> refused_hosts = {};  ///< Those that have shown this key.
};

/// What the replica that a node was last connected to says of it.
struct NodeStatus {
  std::int64_t session = 0;  ///< Rises with each connection.
  std::string replica = {};
  bool connected = false;
  std::string why_down = {};
  WallTime since = {};
  std::string address = {};
  std::optional<WallTime> reported_at = {};
  NodeSummary summary = {};
  HostIdentity host = {};
  std::string host_key = {};  ///< The key that `host` showed. After a new join, `host` is outdated.
  /// The GPUs of the first host that showed that key, for as long as any of them is expected.
  std::vector<std::string> original_gpus = {};
};

/// Between replicas: a request for a node that the other holds, or the answer.
struct ReplicaMessage {
  std::string sender = {};
  std::int64_t ticket = 0;
  std::string node = {};
  std::optional<Command> command = {};
  std::optional<NodeQuery> query = {};
  std::optional<Receipt> receipt = {};
  std::optional<NodeQueryResult> result = {};
  std::chrono::nanoseconds age{};  ///< Of the command, when this was sent.
};

/// An agent's or a server's answer to one of gpuward's own commands.
struct ApiReply {
  std::vector<Receipt> receipts = {};
  std::vector<NodeView> nodes = {};
  std::vector<Token> tokens = {};
  std::string secret = {};  ///< Of a token that has just been made.
  std::optional<Enrolment> enrolment = {};
};

/// For any of those, and for a `Receipt`, a `Token` and an `Enrolment`.
template <typename Message>
std::string ToBytes(const Message& message);

/// Safe on any bytes, and none if they are damaged.
template <typename Message>
std::optional<Message> FromBytes(std::string_view bytes);

}  // namespace gpuward::wire
