// What a caller may know. Every answer that can name a process or a user's job passes through here.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/config.h"
#include "model/node.h"
#include "net/http/message.h"
#include "wire/records/records.h"

namespace gpuward::agent {

/// Who is asking. It can be kept, and used on any thread.
class Viewer {
 public:
  using WriteJson = std::function<std::string(const wire::UsageReply&)>;

  Viewer(const net::Request& request, config::Privacy privacy);

  /// For an answer that a hook will hand on to that user.
  Viewer OnBehalfOf(std::uint32_t uid) const;

  /// None for a caller that is not on the Unix socket.
  std::optional<std::uint32_t> Uid() const { return uid_; }
  /// Whether it is root, or the agent's own user.
  bool IsPrivileged() const;
  bool SeesAll() const { return IsPrivileged() || sees_others_; }
  bool TakesRecords() const { return takes_records_; }

  /// Without what names a process or a job that the caller may not see.
  Node Redacted(Node node) const;
  Event Redacted(Event event) const;

  /// Redacts the records. They are encoded for gpuward's own commands, and otherwise go to `json`.
  net::Response Present(wire::UsageReply records, const WriteJson& json) const;

 private:
  bool Sees(std::optional<std::uint32_t> owner) const {
    return SeesAll() || (uid_ && owner == uid_);
  }

  std::optional<std::uint32_t> uid_;
  bool sees_others_;
  bool takes_records_;
};

}  // namespace gpuward::agent
