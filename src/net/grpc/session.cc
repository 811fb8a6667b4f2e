#include "net/grpc/session.h"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "net/url.h"

namespace gpuward::grpc {
namespace {

constexpr std::size_t kPrefixSize = 5;  // The prefix is a compression flag and a length.
constexpr std::size_t kBlockSize = std::size_t{32} * 1024;
constexpr std::int32_t kWindow = 1 << 20;
constexpr std::uint32_t kMaxCalls = 100;
constexpr std::size_t kMaxErrorBytes = 1000;

std::string Framed(std::string_view message) {
  std::string framed(1, '\0');
  for (const int shift : {24, 16, 8, 0})
    framed += static_cast<char>(message.size() >> shift & 0xFF);
  return framed.append(message);
}

/// Returns the size of the message that `bytes` starts, with its prefix. If the prefix itself is
/// incomplete, returns the size of the prefix.
std::size_t FramedSize(std::string_view bytes) {
  if (bytes.size() < kPrefixSize) return kPrefixSize;
  std::size_t size = 0;
  for (const unsigned char byte : bytes.substr(1, kPrefixSize - 1)) size = size << 8 | byte;
  return kPrefixSize + size;
}

/// Returns nothing unless the bytes are exactly one uncompressed message.
std::optional<std::string> Unframed(std::string bytes) {
  if (bytes.size() != FramedSize(bytes) || bytes.front() != '\0') return std::nullopt;
  return std::move(bytes.erase(0, kPrefixSize));
}

/// nghttp2 copies the name and the value when the header is submitted.
nghttp2_nv Header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

std::string_view StatusOf(const Result<>& outcome) {
  constexpr std::string_view kOk = "0";
  constexpr std::string_view kInvalidArgument = "3";
  constexpr std::string_view kFailedPrecondition = "9";
  constexpr std::string_view kUnimplemented = "12";
  if (outcome) return kOk;
  if (outcome.error().system_code == ENOSYS) return kUnimplemented;
  return outcome.error().exit_status == ExitStatus::kBadInput ? kInvalidArgument
                                                              : kFailedPrecondition;
}

}  // namespace

struct RpcSession::Callbacks {
  static RpcSession& Of(void* self) { return *static_cast<RpcSession*>(self); }

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name,
                      std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                      std::uint8_t, void* self) {
    const std::string key(name, name + name_size);
    if (frame->hd.type == NGHTTP2_HEADERS &&
        (key == ":path" || key == "grpc-status" || key == "grpc-message"))
      Of(self).calls_[frame->hd.stream_id].headers[key].assign(value, value + value_size);
    return 0;
  }

  static int OnData(nghttp2_session*, std::uint8_t, CallId id, const std::uint8_t* data,
                    std::size_t size, void* self) {
    std::string& received = Of(self).calls_[id].received;
    received.append(reinterpret_cast<const char*>(data), size);
    const std::size_t whole = std::max(received.size(), FramedSize(received));
    if (whole > kPrefixSize + kMaxMessageBytes) return NGHTTP2_ERR_CALLBACK_FAILURE;
    received.reserve(whole);
    return 0;
  }

  static int OnFrame(nghttp2_session*, const nghttp2_frame* frame, void* self) {
    RpcSession& session = Of(self);
    const auto& [size, id, type, flags, reserved] = frame->hd;
    if (session.role_ == Role::kClient || (type != NGHTTP2_DATA && type != NGHTTP2_HEADERS) ||
        (flags & NGHTTP2_FLAG_END_STREAM) == 0)
      return 0;
    CallState& call = session.calls_[id];
    if (auto message = Unframed(std::move(call.received))) {
      session.requests_.push_back({id, call.headers[":path"], *std::move(message)});
    } else {
      session.Finish(id, BadInput("the request is not one uncompressed message"));
    }
    return 0;
  }

  static int OnClose(nghttp2_session*, CallId id, std::uint32_t error, void* self) {
    RpcSession& session = Of(self);
    auto call = session.calls_.extract(id);
    if (call && session.role_ == Role::kClient)
      session.answers_[id] = AnswerIn(call.mapped(), error);
    return 0;
  }

  static Result<std::string> AnswerIn(CallState& call, std::uint32_t error) {
    const std::string& status = call.headers["grpc-status"];
    if (status.empty())
      return Fail(fmt::format("the call ended with {}", nghttp2_http2_strerror(error)));
    if (status != "0") {
      const std::string& message = call.headers["grpc-message"];
      constexpr std::string_view kResourceExhausted = "8";
      return Failure(
          Error{.message = fmt::format("{} (gRPC status {})",
                                       net::PercentDecoded(message).value_or(message), status),
                .system_code = status == kResourceExhausted ? EBUSY : 0});
    }
    auto message = Unframed(std::move(call.received));
    if (!message) return Fail("the answer is not one uncompressed message");
    return *std::move(message);
  }

  static ssize_t SupplyData(nghttp2_session* http, CallId id, std::uint8_t* buffer,
                            std::size_t room, std::uint32_t* flags, nghttp2_data_source*,
                            void* self) {
    CallState& call = Of(self).calls_[id];
    if (call.sent == call.sending.size()) {
      // Swapping frees the old message's memory, which an assignment could keep.
      std::string(std::exchange(call.next, {})).swap(call.sending);
      call.sent = 0;
    }
    const std::size_t size = call.sending.copy(reinterpret_cast<char*>(buffer), room, call.sent);
    call.sent += size;
    if (call.sent < call.sending.size() || !call.next.empty() || !call.outcome)
      return size > 0 ? static_cast<ssize_t>(size) : NGHTTP2_ERR_DEFERRED;

    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (Of(self).role_ == Role::kServer) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const Result<>& outcome = *call.outcome;
      const std::string why =
          outcome ? ""
                  : net::PercentEncoded(MessageWithHint(outcome.error()).substr(0, kMaxErrorBytes));
      const std::array trailers{Header("grpc-status", StatusOf(outcome)),
                                Header("grpc-message", why)};
      nghttp2_submit_trailer(http, id, trailers.data(), outcome ? 1 : 2);
    }
    return static_cast<ssize_t>(size);
  }

  static constexpr nghttp2_data_provider kProvider{{}, SupplyData};
};

RpcSession::RpcSession(Role role, int socket) : role_(role), socket_(socket) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0)
    throw std::bad_alloc();
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::OnHeader);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::OnData);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::OnFrame);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::OnClose);
  // Kubelets before 1.26 give the socket's path as the authority, which HTTP does not allow.
  nghttp2_option_set_no_http_messaging(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  const auto make =
      role == Role::kServer ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  const int status = make(&http_, callbacks, this, options);
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(callbacks);
  if (status != 0) throw std::bad_alloc();

  // Only a client sends the last setting. A pushed stream would look like the answer to a call.
  const auto settings =
      std::to_array<nghttp2_settings_entry>({{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxCalls},
                                             {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindow},
                                             {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}});
  nghttp2_submit_settings(http_, NGHTTP2_FLAG_NONE, settings.data(),
                          settings.size() - (role == Role::kServer ? 1 : 0));
  nghttp2_session_set_local_window_size(http_, NGHTTP2_FLAG_NONE, 0, kWindow);
}

RpcSession::~RpcSession() { nghttp2_session_del(http_); }

bool RpcSession::Transfer() {
  return Receive() && Flush() && (nghttp2_session_want_read(http_) != 0 || HasUnsent());
}

bool RpcSession::Receive() {
  std::array<std::uint8_t, kBlockSize> block;
  for (;;) {
    const ssize_t size = recv(socket_, block.data(), block.size(), MSG_DONTWAIT);
    if (size <= 0) return size < 0 && (errno == EAGAIN || errno == EINTR);
    if (nghttp2_session_mem_recv(http_, block.data(), size) < 0) return false;
  }
}

bool RpcSession::Flush() {
  for (;;) {
    while (unsent_.size() < kBlockSize) {
      const std::uint8_t* frame = nullptr;
      const ssize_t size = nghttp2_session_mem_send(http_, &frame);
      if (size < 0) return false;
      if (size == 0) break;
      unsent_.append(reinterpret_cast<const char*>(frame), size);
    }
    if (unsent_.empty()) return true;
    const ssize_t sent = send(socket_, unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) return errno == EAGAIN || errno == EINTR;
    unsent_.erase(0, sent);
  }
}

void RpcSession::Send(CallId call, std::string_view message) {
  if (!IsOpen(call)) return;
  calls_[call].next = Framed(message);
  Resume(call, calls_[call]);
}

void RpcSession::Finish(CallId call, const Result<>& outcome) {
  if (!IsOpen(call)) return;
  calls_[call].outcome = outcome;
  Resume(call, calls_[call]);
}

void RpcSession::Resume(CallId id, CallState& call) {
  if (std::exchange(call.answering, true)) {
    nghttp2_session_resume_data(http_, id);
    return;
  }
  const std::array headers{Header(":status", "200"), Header("content-type", "application/grpc")};
  nghttp2_submit_response(http_, id, headers.data(), headers.size(), &Callbacks::kProvider);
}

void RpcSession::StartCall(std::string_view method, std::string_view message) {
  const std::array headers{Header(":method", "POST"),
                           Header(":scheme", "http"),
                           Header(":path", method),
                           Header(":authority", "localhost"),
                           Header("content-type", "application/grpc"),
                           Header("te", "trailers")};
  CallState& call = calls_[nghttp2_submit_request(http_, nullptr, headers.data(), headers.size(),
                                                  &Callbacks::kProvider, nullptr)];
  call.next = Framed(message);
  call.outcome.emplace();
}

std::optional<std::vector<Result<std::string>>> RpcSession::TakeAnswers() {
  if (!calls_.empty()) return std::nullopt;
  std::vector<Result<std::string>> answers;
  for (auto& [id, answer] : std::exchange(answers_, {})) answers.push_back(std::move(answer));
  return answers;
}

}  // namespace gpuward::grpc
