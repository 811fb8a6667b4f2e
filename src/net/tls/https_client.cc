#include "net/tls/https_client.h"

#include <algorithm>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

namespace gpuward::net {
namespace {

namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kTimeToConnect{10};
constexpr std::size_t kLargestReply = std::size_t{256} << 20;

}  // namespace

Result<Reply> HttpsClient::Ask(std::string_view method, std::string_view target,
                               std::string_view headers, std::string_view body,
                               std::chrono::nanoseconds timeout) {
  const auto exchange = [&] {
    Result<Reply> reply =
        Exchange(fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\n{}\r\n{}", method,
                             target, servers_.front().Text(), body.size(), headers, body),
                 Clock::now() + timeout);
    if (!reply) socket_.reset();
    return reply;
  };
  asked_twice_ = false;
  TRY(Connect());
  Result<Reply> reply = exchange();
  asked_twice_ = !reply && reply.error().system_code != ETIMEDOUT && Connect();
  if (asked_twice_) reply = exchange();
  if (reply) return reply;
  return Failure(Error{.message = fmt::format("no answer came from {}: {}", servers_.front().Text(),
                                              reply.error().message),
                       .system_code = ECONNABORTED});
}

Result<Reply> HttpsClient::Follow(std::string_view target, std::string_view headers,
                                  std::chrono::nanoseconds timeout, const OnBody& on_body) {
  TRY(Connect());
  Result<Reply> reply = Exchange(fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\n{}\r\n", target,
                                             servers_.front().Text(), headers),
                                 Clock::now() + timeout, on_body);
  socket_.reset();
  return reply;
}

Result<> HttpsClient::Connect() {
  std::optional<Error> first;
  for (std::size_t tried = 0; !socket_ && tried < servers_.size(); ++tried) {
    Result<TlsSocket> dialled =
        TlsSocket::Dial(context_, servers_.front(), Clock::now() + kTimeToConnect);
    if (dialled) {
      socket_.emplace(*std::move(dialled));
    } else {
      first = first.value_or(dialled.error());
      std::ranges::rotate(servers_, servers_.begin() + 1);
    }
  }
  return socket_ ? Result<>() : Failure(*first);
}

Result<Reply> HttpsClient::Exchange(std::string_view request, Deadline deadline,
                                    const OnBody& on_body) {
  while (!request.empty())
    request.remove_prefix(TRY(socket_->Block(deadline, [&] { return socket_->Write(request); })));

  http::response_parser<http::string_body> parser;
  parser.body_limit(kLargestReply);
  parser.eager(true);
  std::string unparsed;
  std::array<char, 16384> block;
  while (!parser.is_done()) {
    unparsed.append(block.data(),
                    TRY(socket_->Block(deadline, [&] { return socket_->Read(block); })));
    boost::system::error_code error;
    unparsed.erase(0, parser.put(boost::asio::buffer(unparsed), error));
    if (error == http::error::body_limit)
      return Fail(fmt::format("it is larger than the limit of {} bytes", kLargestReply));
    if (error && error != http::error::need_more) return Fail("it is not HTTP: " + error.message());
    if (on_body && parser.is_header_done() && parser.get().result() == http::status::ok)
      on_body(std::exchange(parser.get().body(), {}));
  }
  if (!parser.keep_alive()) socket_.reset();
  return Reply{static_cast<int>(parser.get().result_int()), std::move(parser.get().body())};
}

}  // namespace gpuward::net
