#include "net/framed_connection.h"

#include <endian.h>

#include <array>
#include <cstring>
#include <list>

namespace gpuward::net {

namespace {

using Size = std::uint32_t;

std::string Framed(std::string_view message) {
  const Size size = htole32(static_cast<Size>(message.size()));
  return std::string(reinterpret_cast<const char*>(&size), sizeof size).append(message);
}

}  // namespace

struct FramedConnection::State : std::enable_shared_from_this<State> {
  void Read() {
    stream->Read(block, [self = shared_from_this()](std::size_t size) { self->Deliver(size); });
  }

  void Deliver(std::size_t count) {
    if (count == 0) {
      End(why_closed.empty() ? stream->WhyEnded() : why_closed);
      return;
    }
    received.append(block.data(), count);
    for (Size size = 0; !ended && received.size() >= sizeof size;) {
      std::memcpy(&size, received.data(), sizeof size);
      size = le32toh(size);
      if (size > max_message_bytes)
        End(fmt::format("a message had {} bytes, and the limit is {}", size, max_message_bytes));
      if (ended || received.size() < sizeof size + size) break;
      on_message(std::string_view(received).substr(sizeof size, size));
      received = received.substr(sizeof size + size);
    }
    if (received.empty()) received.shrink_to_fit();
    if (!ended) Read();
  }

  void Write(std::size_t from) {
    if (from == sending.size()) {
      sending = std::exchange(waiting, {});
      if (sending.empty() && !bulk.empty()) {
        sending = std::move(bulk.front());
        bulk.pop_front();
        bulk_bytes -= sending.size();
      }
      sending.shrink_to_fit();
      from = 0;
    }
    if (sending.empty()) return;
    stream->Write(std::string_view(sending).substr(from), {},
                  [self = shared_from_this(), from](std::size_t size) {
                    if (size > 0) self->Write(from + size);  // The pending read reports a failure.
                  });
  }

  void End(const std::string& why) {
    stream->Close();
    if (!std::exchange(ended, true)) on_end(why);
  }

  std::unique_ptr<Stream> stream;
  std::size_t max_message_bytes = 0;
  std::function<void(std::string_view)> on_message;
  std::function<void(const std::string&)> on_end;
  bool ended = false;
  std::string why_closed;
  std::array<char, 4096> block{};
  std::string received;
  std::string sending;
  std::string waiting;
  std::list<std::string> bulk;  // Unlike a deque, an empty list allocates no memory.
  std::size_t bulk_bytes = 0;
};

FramedConnection::FramedConnection(std::unique_ptr<Stream> stream, std::size_t max_message_bytes,
                                   std::function<void(std::string_view)> on_message,
                                   std::function<void(const std::string&)> on_end)
    : state_(std::make_shared<State>()) {
  state_->stream = std::move(stream);
  state_->max_message_bytes = max_message_bytes;
  state_->on_message = std::move(on_message);
  state_->on_end = std::move(on_end);
  state_->Read();
}

FramedConnection::~FramedConnection() {
  state_->ended = true;
  state_->stream->Close();
}

void FramedConnection::Send(std::string_view message) {
  if (state_->waiting.size() > 4 * state_->max_message_bytes) {
    state_->why_closed = "the other end has stopped reading";
    state_->stream->Close();
    return;
  }
  state_->waiting += Framed(message);
  if (state_->sending.empty()) state_->Write(0);
}

void FramedConnection::SendBulk(std::string_view message) {
  state_->bulk_bytes += state_->bulk.emplace_back(Framed(message)).size();
  if (state_->sending.empty()) state_->Write(0);
}

std::size_t FramedConnection::BulkBytes() const { return state_->bulk_bytes; }

}  // namespace gpuward::net
