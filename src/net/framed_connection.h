// Sends and receives whole messages over a stream. Each message follows its size, which is a 32-bit
// little-endian number. Everything here belongs to the event loop's thread.
#pragma once

#include <memory>
#include <string>

#include "net/stream.h"

namespace gpuward::net {

/// A connection that passes each whole incoming message to a callback. The callbacks may destroy
/// the connection, and no callback runs after that.
class FramedConnection {
 public:
  /// The connection ends if an incoming message has more than `max_message_bytes`, or if four times
  /// that many bytes are waiting to be sent.
  FramedConnection(std::unique_ptr<Stream> stream, std::size_t max_message_bytes,
                   std::function<void(std::string_view)> on_message,
                   std::function<void(const std::string& why)> on_end);
  FramedConnection(const FramedConnection&) = delete;
  FramedConnection& operator=(const FramedConnection&) = delete;
  ~FramedConnection();

  void Send(std::string_view message);

  /// Sends a message with low priority. Such messages stay in order among themselves, but the
  /// messages of `Send` overtake them. They do not count towards the limit on waiting bytes, so the
  /// caller has to limit them by watching `BulkBytes`.
  void SendBulk(std::string_view message);
  std::size_t BulkBytes() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gpuward::net
