// The targets of src/net and src/api.

#include <algorithm>

#include "api/client.h"
#include "api/commands.h"
#include "api/fleet_documents.h"
#include "api/request_parameters.h"
#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "net/framed_connection.h"
#include "net/http/message.h"
#include "net/tcp.h"
#include "target.h"

namespace gpuward::fuzz {
namespace {

using namespace std::literals;

bool Query(std::string_view input) {
  const auto escaped = net::ParseQuery(net::QueryParameter("a", input));
  REQUIRE(escaped && escaped->size() == 1 && escaped->front().second == input);

  const auto pairs = net::ParseQuery(input);
  REQUIRE(pairs.has_value() == net::PercentDecoded(input).has_value());
  return pairs.has_value();
}

bool Headers(std::string_view input) {
  const std::string host = net::HostOf(input);
  REQUIRE(Lower(input).contains(host));
  if (const auto pin = api::AuthorityPinOf(input))
    REQUIRE(api::AuthorityPinOf(api::TokenText("0", *pin)) == pin);

  const auto weight = net::AcceptWeightOf(input, "gzip");
  REQUIRE(!weight || (*weight >= 0 && Lower(input).contains("gzip")));
  REQUIRE(net::AcceptWeightOf(fmt::format("{}, GZIP", input), "gzip") >= 1);
  return weight || net::IsLoopback(host) || api::AuthorityPinOf(input);
}

bool Servers(std::string_view input) {
  const auto servers = net::ParseServers(input);
  if (!Accepted(servers)) return false;
  const std::vector<std::string_view> written = Split(input, ',');
  REQUIRE(servers->size() == written.size());
  for (std::size_t i = 0; const net::ServerAddress& server : *servers) {
    const auto again = net::ParseServers("https://" + server.Text());
    REQUIRE(again && again->front().Text() == server.Text());
    // No part of an address is dropped: it has as many colons, but for the scheme's and the port's.
    REQUIRE(std::ranges::count(written[i], ':') - (written[i].contains("://") ? 1 : 0) <=
            std::ranges::count(server.Text(), ':'));
    ++i;
  }
  return true;
}

/// Returns whether the outcome has a value. An error must become a problem document with status
/// 400.
template <typename T>
bool Answered(const Result<T>& outcome) {
  if (outcome) return true;
  const net::HttpResponse problem = api::ProblemResponse(outcome.error());
  REQUIRE(problem.status == 400 && IsJson(*problem.body));
  return false;
}

Result<Command> CommandIn(std::string_view body) {
  return api::ReadCommand(TRY(api::RequestParameters::Parse(
      {.method = "POST", .path = "/", .body = body}, api::kCommandParameters)));
}

bool CommandBody(std::string_view input) {
  const Result<Command> command = CommandIn(input);
  if (!Answered(command)) return false;
  REQUIRE(api::IsCommandId(command->id) && command->timeout >= 1s && command->timeout <= 10min);
  Result<Command> again = CommandIn(api::QueryOf(api::ParametersOf(*command)));
  REQUIRE(again);
  again->time = command->time;
  REQUIRE(*again == *command);
  return true;
}

/// As an encoder writes it that keeps to ASCII.
std::string AsciiJson(std::u16string_view text) {
  std::string json = R"({"reason": ")";
  for (const char16_t unit : text) json += fmt::format("\\u{:04x}", static_cast<unsigned>(unit));
  return json + "\"}";
}

std::optional<std::string> TextIn(const std::string& body) {
  const auto parameters =
      api::RequestParameters::Parse({.method = "POST", .path = "/", .body = body}, "reason");
  return Answered(parameters) ? parameters->Text("reason") : std::nullopt;
}

// Any text arrives as it was sent, however JSON spells it.
bool JsonText(std::string_view input) {
  if (!IsUtf8(input)) return false;
  JsonWriter json;
  json.Object([&] { json.Field("reason", input); });
  REQUIRE(TextIn(std::move(json).Finish()) == input);

  std::u16string units;
  for (std::string_view rest = input; !rest.empty();) {
    const char32_t character = TakeCharacter(rest);
    if (character > 0xFFFF) units += static_cast<char16_t>(0xD7C0 + (character >> 10));
    units += static_cast<char16_t>(character > 0xFFFF ? 0xDC00 | (character & 0x3FF) : character);
  }
  REQUIRE(TextIn(AsciiJson(units)) == input);
  return true;
}

bool AuditQuery(std::string_view input) {
  const auto parameters = api::RequestParameters::Parse(
      {.method = "GET", .path = "/", .query = input}, api::kAuditParameters);
  if (!Answered(parameters)) return false;
  const auto filter = api::ReadAuditFilter(*parameters);
  if (!Answered(filter)) return false;
  REQUIRE(filter->from < filter->to);
  REQUIRE(filter->limit >= 1 && filter->limit <= api::kMaxReceiptsInAnswer);
  return true;
}

bool ProblemDocument(std::string_view input) {
  const net::HttpResponse problem = api::ProblemResponse({ErrorCode::kBusy, std::string(input)});
  const Error error = api::ErrorFromProblem({400, *problem.body});
  REQUIRE(error.code == ErrorCode::kBusy && (!IsUtf8(input) || error.message == input));
  return api::ErrorFromProblem({400, std::string(input)}).code != ErrorCode::kRefused;
}

bool AgentsReply(std::string_view input) {
  const auto whole =
      net::ParseHttpResponse(fmt::format("HTTP/1.1 404 Not Found\r\nA: b\r\n\r\n{}", input));
  REQUIRE(whole && whole->status == 404 && whole->body == input);

  const auto reply = net::ParseHttpResponse(input);
  if (!reply) return false;
  REQUIRE(reply->status >= 100 && reply->status <= 599 &&
          input.ends_with("\r\n\r\n" + reply->body));
  return true;
}

/// Its reads wait for whoever has the `Pending`.
class HeldStream final : public net::Stream {
 public:
  struct Pending {
    std::span<char> buffer;
    Done done;
  };

  explicit HeldStream(Pending& pending) : pending_(pending) {}

  void Read(std::span<char> buffer, Done done) override { pending_ = {buffer, std::move(done)}; }
  void Write(std::string_view, std::string_view, Done) override {}
  void FinishWriting() override {}
  void Close() override {}
  bool IsOpen() const override { return true; }

 private:
  Pending& pending_;
};

/// The messages that a link delivers when the stream comes in pieces, framed again.
std::string Delivered(std::string_view stream, std::size_t step) {
  constexpr std::size_t kMax = 200;
  HeldStream::Pending pending;
  std::string frames;
  int ends = 0;
  const auto on_message = [&](std::string_view message) {
    REQUIRE(message.size() <= kMax && ends == 0);
    frames.append(1, static_cast<char>(message.size())).append(3, '\0').append(message);
  };
  const net::FramedConnection link(std::make_unique<HeldStream>(pending), kMax, on_message,
                                   [&](const std::string&) { ++ends; });
  while (const auto done = std::exchange(pending.done, nullptr)) {
    const std::size_t size =
        stream.copy(pending.buffer.data(), std::min(step, pending.buffer.size()));
    stream.remove_prefix(size);
    done(size);
  }
  REQUIRE(ends == 1);
  return frames;
}

bool LinkFrames(std::string_view input) {
  const std::string frames = Delivered(input, SIZE_MAX);
  REQUIRE(input.starts_with(frames) && Delivered(input, 3) == frames);
  return frames == input;
}

}  // namespace

Targets ApiTargets() {
  return {
      {"query", Query, {"gpu=0%2C1&name=a+b&&flag"}, {"a=%2", "%zz"}},
      {"headers",
       Headers,
       {"br, gzip ; q=0.5, *;q=0", "[::1]:9490", "127.0.0.1.:80", "gpuward_0a_1b"},
       {"gzipped", "localhost.example"}},
      {"servers",
       Servers,
       {"https://Fleet.example.org:9491/, a", "[2001:db8::1]:1", "[::1]", "a."},
       {"a:0", "u:p@a", "http://a", "2001:db8::1", "a:1:2", "[::1]a:1", "[::1", "a]", "a.."}},
      {"command",
       CommandBody,
       {"gpu=0&power_limit=300W&force=1&timeout=1m&id=a.1&job=42",
        R"({"gpu": [0, "nvidia:1"], "reset": true, "dry_run": 1})"},
       {"reset=maybe", "reset=", R"({"gpu": []})", R"({"gpu": {}})", R"({"job": "\ud83d"})"}},
      {"json_text",
       JsonText,
       {"a \"b\" \\ud83d\\ude00 \t\u0085\u00A0\uFEFF", "\U0001F600", " "},
       {"\xFF"}},
      {"audit_query", AuditQuery, {"since=1h&until=now&limit=5&id=a"}, {"since=now&until=1h"}},
      {"problem", ProblemDocument, {R"({"code": "busy", "detail": "a"})"}, {"<html>"}},
      {"agents_reply",
       AgentsReply,
       {"HTTP/1.1 200 OK\r\nA: b\r\n\r\n{}", "HTTP/1.1 503\r\n\r\n"},
       {"HTTP/1.1 200 OK\r\n", "HTTP/1.1 2000\r\n\r\n", "HTTP/1.1 -20\r\n\r\n", "HTTP/1.1 "}},
      {"link_frames", LinkFrames, {"\1\0\0\0a\0\0\0\0\2\0\0\0bc"s}, {"\xff\0\0\0"s, "\2\0\0\0a"s}},
  };
}

}  // namespace gpuward::fuzz
