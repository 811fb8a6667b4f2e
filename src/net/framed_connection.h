// Whole messages over a stream, each with its size in front in four bytes, lowest first.
#pragma once

#include <memory>
#include <string>

#include "net/stream.h"

namespace gpuward::net {

/// Its callbacks may destroy it, and none comes after that.
class FramedConnection {
 public:
  /// It ends at a message of over `largest` bytes, or when four times as many wait to be sent.
  FramedConnection(std::unique_ptr<Stream> stream, std::size_t largest,
                   std::function<void(std::string_view)> on_message,
                   std::function<void(const std::string& why)> on_end);
  FramedConnection(const FramedConnection&) = delete;
  FramedConnection& operator=(const FramedConnection&) = delete;
  ~FramedConnection();

  void Send(std::string_view message);

  /// For bulk. Such messages keep their own order, but let those of `Send` go first, and do not
  /// count as waiting. The caller has to bound them, by `BulkBytes`.
  void SendBulk(std::string_view message);
  std::size_t BulkBytes() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gpuward::net
