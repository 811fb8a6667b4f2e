// gRPC on one socket, for either end. nghttp2 speaks the HTTP/2.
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

inline constexpr std::size_t kLargestMessage = std::size_t{16} << 20;

using CallId = std::int32_t;

struct Request {
  CallId call;
  std::string method;  ///< "/package.Service/Method"
  std::string message;
};

/// It never waits, and does not own the socket. Only `Transfer` touches that.
class Session {
 public:
  enum class Role { kClient, kServer };

  Session(Role role, int socket);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Reads and writes all that it can. False once the connection is of no more use.
  bool Transfer();
  bool HasUnsent() const { return !unsent_.empty(); }

  // A server's.

  bool HasRequests() const { return !requests_.empty(); }
  std::vector<Request> TakeRequests() { return std::exchange(requests_, {}); }
  /// It takes the place of a message that has not begun to go, so a slow reader gets the latest.
  void Send(CallId call, std::string_view message);
  /// An error with the code `ENOSYS` means that there is no such method.
  void Finish(CallId call, const Result<>& outcome);
  bool IsOpen(CallId call) const { return calls_.contains(call); }

  // A client's.

  void Ask(std::string_view method, std::string_view message);
  /// In the order of the calls. None until all have ended.
  std::optional<std::vector<Result<std::string>>> TakeAnswers();

 private:
  struct Call {
    std::map<std::string, std::string, std::less<>> headers;  // The few that matter.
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
  void Resume(CallId id, Call& call);

  Role role_;
  int socket_;
  std::map<CallId, Call> calls_;
  std::vector<Request> requests_;
  std::map<CallId, Result<std::string>> answers_;
  std::string unsent_;
  nghttp2_session* http_ = nullptr;
};

}  // namespace gpuward::grpc
