// Enforces the agent's privacy rules. Every response that can name a process or a user's job is
// redacted here.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/config.h"
#include "model/node.h"
#include "net/http/message.h"
#include "wire/records/records.h"

namespace gpuward::agent {

/// Knows who made a request, and removes what that caller may not see. It is a plain value, which
/// may outlive the request and be used on any thread.
class CallerAccess {
 public:
  using WriteJson = std::function<std::string(const wire::UsageReply&)>;

  CallerAccess(const net::HttpRequest& request, config::Privacy privacy);

  /// Returns the access of the user `uid`, for a response that a scheduler's hook will pass on to
  /// that user. A caller who is not privileged keeps its own access.
  CallerAccess OnBehalfOf(std::uint32_t uid) const;

  /// Returns the caller's user ID, which is known only for a caller on the Unix socket.
  std::optional<std::uint32_t> Uid() const { return uid_; }
  /// Whether the caller is root or the agent's own user.
  bool IsPrivileged() const;
  /// Whether the caller may see every user's processes and jobs.
  bool SeesAll() const { return IsPrivileged() || sees_others_; }
  /// Whether the caller has asked for binary records in place of JSON, and may have them.
  bool AcceptsRecords() const { return accepts_records_; }

  // These remove whatever names a process or a job that the caller may not see. For another host,
  // that includes the reason for a drain.
  Node Redacted(Node node) const;
  Event Redacted(Event event) const;

  /// Returns the node with its processes, for the fleet's server. It fails for any other caller,
  /// and unless the config allows it.
  Result<Node> ProcessesForFleet(Node node, const config::Config& config,
                                 config::Privacy privacy) const;

  /// Redacts the records, and returns them in binary to gpuward's own programs. Any other caller
  /// gets the document that `json` writes from the redacted records.
  net::HttpResponse UsageResponse(wire::UsageReply records, const WriteJson& json) const;

 private:
  bool Sees(std::optional<std::uint32_t> owner) const {
    return SeesAll() || (uid_ && owner == uid_);
  }

  std::optional<std::uint32_t> uid_;
  bool is_local_;
  bool sees_others_;
  bool accepts_records_;
  bool is_fleet_server_;
};

}  // namespace gpuward::agent
