// One interface to plain and encrypted connections. A stream belongs to the event loop's thread.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "net/event_loop.h"

namespace gpuward::net {

/// An asynchronous byte stream. One read and one write may be pending at a time. The caller has to
/// keep the stream alive until the callback runs, which is never within `Read` or `Write` itself.
class Stream {
 public:
  /// Receives the number of bytes transferred. 0 means that the stream has ended or is closed.
  using Done = std::function<void(std::size_t)>;

  virtual ~Stream() = default;

  virtual void Read(std::span<char> buffer, Done done) = 0;
  /// Writes `head` followed by `body`, possibly only in part. The first attempt to write is made
  /// before this returns.
  virtual void Write(std::string_view head, std::string_view body, Done done) = 0;

  /// Tells the peer that no more bytes will be written. Reading can go on.
  virtual void FinishWriting() = 0;
  virtual void Close() = 0;
  virtual bool IsOpen() const = 0;

  virtual std::string WhyEnded() const { return "the connection was closed"; }
};

/// Returns an unencrypted stream over a connected TCP or Unix socket.
std::unique_ptr<Stream> PlainStream(EventLoop& loop, int family, Fd socket);

}  // namespace gpuward::net
