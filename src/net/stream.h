// A connection's bytes on the event loop, whether or not they are encrypted.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "net/event_loop.h"

namespace gpuward::net {

/// One read and one write may be open at a time. Each has to keep the stream alive until its
/// callback, which never comes from within the call.
class Stream {
 public:
  /// With the count of bytes. 0 means that the stream has ended or is closed.
  using Done = std::function<void(std::size_t)>;

  virtual ~Stream() = default;

  virtual void Read(std::span<char> buffer, Done done) = 0;
  /// Some of `head` and then `body`. What can go without waiting has gone when this returns.
  virtual void Write(std::string_view head, std::string_view body, Done done) = 0;

  virtual void FinishWriting() = 0;
  virtual void Close() = 0;
  virtual bool IsOpen() const = 0;

  virtual std::string WhyEnded() const { return "the connection was closed"; }
};

/// Of a connected TCP or Unix socket.
std::unique_ptr<Stream> PlainStream(EventLoop& loop, int family, Fd socket);

}  // namespace gpuward::net
