// The gRPC protocol on one connection, for a client or a server. nghttp2 implements HTTP/2 below
// it. One thread at a time may use a session.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

struct nghttp2_session;

namespace gpuward::grpc {

inline constexpr std::size_t kMaxMessageBytes = std::size_t{16} << 20;

using CallId = std::int32_t;

/// A call that a server has received in full.
struct RpcRequest {
  CallId call;
  std::string method;  ///< "/package.Service/Method"
  std::string message;
};

/// The state of one connection. A session never blocks and does not own its socket. Only `Transfer`
/// reads or writes the socket.
class RpcSession {
 public:
  enum class Role { kClient, kServer };

  RpcSession(Role role, int socket);
  RpcSession(const RpcSession&) = delete;
  RpcSession& operator=(const RpcSession&) = delete;
  ~RpcSession();

  /// Reads and writes as much as the socket allows. Returns false once the connection has ended.
  bool Transfer();
  bool HasUnsent() const { return !unsent_.empty(); }

  // These methods are for a server.

  bool HasRequests() const { return !requests_.empty(); }
  std::vector<RpcRequest> TakeRequests() { return std::exchange(requests_, {}); }
  /// Queues a response message. It replaces a queued message whose sending has not started, so a
  /// slow reader gets the latest message.
  void Send(CallId call, std::string_view message);
  /// Ends the call. An error whose `system_code` is `ENOSYS` means that there is no such method.
  void Finish(CallId call, const Result<>& outcome);
  bool IsOpen(CallId call) const { return calls_.contains(call); }

  // These methods are for a client.

  /// Queues a call, which `Transfer` then sends.
  void StartCall(std::string_view method, std::string_view message);
  /// Returns the results in the order of the calls, or nothing until every call has ended.
  std::optional<std::vector<Result<std::string>>> TakeAnswers();

 private:
  struct CallState {
    std::map<std::string, std::string, std::less<>> headers;  // Only the headers that are used.
    std::string received;
    std::string sending;
    std::size_t sent = 0;
    std::string next;
    bool answering = false;
    std::optional<Result<>> outcome;
  };
  struct Callbacks;

  bool Receive();
  bool Flush();
  void Resume(CallId id, CallState& call);

  Role role_;
  int socket_;
  std::map<CallId, CallState> calls_;
  std::vector<RpcRequest> requests_;
  std::map<CallId, Result<std::string>> answers_;
  std::string unsent_;
  nghttp2_session* http_ = nullptr;
};

}  // namespace gpuward::grpc
