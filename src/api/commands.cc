#include "api/commands.h"

#include "api/shapes.h"
#include "base/random.h"
#include "base/text.h"

namespace gpuward::api {
namespace {

using namespace std::chrono_literals;

constexpr auto kUsualTimeout = 30s;
constexpr auto kTimeToReset = 120s;
constexpr auto kShortestTimeout = 1s;
constexpr auto kLongestTimeout = 10min;
constexpr std::size_t kLongestId = 64;
constexpr std::size_t kLongestSelectors = 4096;
constexpr std::size_t kLongestValue = 256;

int StatusOf(Denial code) {
  using enum Denial;
  switch (code) {
    case kNotPermitted:
      return 403;
    case kUnknownNode:
    case kUnknownGpu:
      return 404;
    case kNoAction:
      return 400;
    case kOutOfRange:
    case kNotSupported:
      return 422;
    case kUnreachable:
    case kFailed:
    case kInterrupted:
      return 502;
    case kTimedOut:
    case kExpired:
      return 504;
    case kNotRecorded:
    case kBusy:
      return 503;
    default:
      return 409;
  }
}

Outcome<std::string> Bounded(const Arguments& arguments, std::string_view name,
                             std::size_t longest) {
  std::string text = arguments.Text(name).value_or("");
  if (text.size() <= longest) return text;
  return Refusal(400, "bad_parameter", fmt::format("{} may have {} bytes", name, longest));
}

void WriteChange(JsonWriter& json, const Change& change) {
  json.Field("index", change.index);
  json.Key("uuid").TextOrNull(change.uuid);
  json.Field("action", Word(change.action));
  json.Key("before").TextOrNull(change.before);
  json.Key("wanted").TextOrNull(change.wanted);
  json.Key("after").TextOrNull(change.after);
  json.Field("outcome", Word(change.fate));
  json.Key("message").TextOrNull(change.message);
  if (change.action != Action::kMigProfiles) return;
  json.Key("profiles").Objects(change.profiles, [&](const MigProfile& profile) {
    json.Field("name", profile.name);
    json.Field("slices", profile.slices);
    json.Field("memory_bytes", profile.memory_bytes);
    json.Field("multiprocessors", profile.multiprocessors);
    json.Field("most", profile.most);
    json.Field("free", profile.free);
  });
}

}  // namespace

std::chrono::nanoseconds LongestTime(const Command& command) {
  const bool resets = command.Has(Action::kReset) || command.Has(Action::kMig);
  return command.timeout.count() > 0
             ? command.timeout
             : std::chrono::nanoseconds(resets ? kTimeToReset : kUsualTimeout);
}

bool IsCommandId(std::string_view id) {
  return !id.empty() && id.size() <= kLongestId &&
         Lower(id).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") ==
             std::string::npos;
}

Outcome<Command> ReadCommand(const Arguments& arguments) {
  Command command{.id = arguments.Text("id").value_or(RandomHex(8)),
                  .time = std::chrono::system_clock::now(),
                  .gpus = TRY(Bounded(arguments, "gpu", kLongestSelectors)),
                  .force = TRY(arguments.Flag("force")),
                  .dry_run = TRY(arguments.Flag("dry_run")),
                  .job = TRY(Bounded(arguments, "job", kLongestValue))};
  if (!IsCommandId(command.id)) {
    return Refusal(400, "bad_parameter",
                   fmt::format("an id has up to {} letters, digits, dots, dashes and underscores",
                               kLongestId));
  }
  for (const Action action : kAll<Action>) {
    if (TakesValue(action) && arguments.Text(Word(action))) {
      command.orders.push_back({action, TRY(Bounded(arguments, Word(action), kLongestValue))});
    } else if (TRY(arguments.Flag(Word(action)))) {
      command.orders.push_back({action});
    }
  }
  command.dry_run = command.dry_run || command.Has(Action::kMigProfiles);
  command.timeout = LongestTime(command);
  if (const std::optional<std::string> text = arguments.Text("timeout")) {
    command.timeout = ParseDuration(*text).value_or(0s);
    if (command.timeout < kShortestTimeout || command.timeout > kLongestTimeout)
      return Refusal(400, "bad_parameter",
                     fmt::format("timeout: {} is not from 1s to 10m", Quoted(*text)));
  }
  return command;
}

Parameters ParametersOf(const Command& command) {
  Parameters parameters{{"id", command.id}};
  if (!command.gpus.empty()) parameters.emplace_back("gpu", command.gpus);
  if (!command.job.empty()) parameters.emplace_back("job", command.job);
  for (const Order& order : command.orders)
    parameters.emplace_back(Word(order.action), TakesValue(order.action) ? order.value : "true");
  if (command.force) parameters.emplace_back("force", "true");
  if (command.dry_run) parameters.emplace_back("dry_run", "true");
  if (command.timeout.count() > 0)
    parameters.emplace_back("timeout", fmt::format("{}s", Seconds(command.timeout)));
  return parameters;
}

Outcome<AuditFilter> ReadAuditFilter(const Arguments& arguments) {
  const auto [from, to] = TRY(arguments.Span(std::nullopt));
  const std::optional<std::string> id = arguments.Text("id");
  if (id && !IsCommandId(*id))
    return Refusal(400, "bad_parameter", Quoted(*id) + " is no command's id");
  return AuditFilter{from, to, id.value_or(""),
                     TRY(arguments.Integer("limit", 1, kMostReceiptsInAnswer)).value_or(100)};
}

void WriteReceipt(JsonWriter& json, const Receipt& receipt) {
  const Command& command = receipt.command;
  json.Key("node").TextOrNull(receipt.node);
  json.Field("simulated", receipt.simulated);
  json.Field("id", command.id);
  json.Field("time", FormatTime(command.time));
  json.Field("who", command.who);
  json.Key("from").TextOrNull(command.from);
  json.Key("gpu").TextOrNull(command.gpus);
  json.Key("orders").Objects(command.orders, [&](const Order& order) {
    json.Field("action", Word(order.action));
    json.Key("value").TextOrNull(order.value);
  });
  json.Field("force", command.force);
  json.Field("dry_run", command.dry_run);
  json.Key("job").TextOrNull(command.job);
  json.Field("outcome", Word(receipt.fate));
  json.Key("code").TextOrNull(Word(receipt.objection.code));
  json.Key("message").TextOrNull(receipt.objection.message);
  json.Key("hint").TextOrNull(receipt.objection.cure);
  json.Key("changes").Objects(receipt.changes,
                              [&](const Change& change) { WriteChange(json, change); });
}

std::string ReceiptJson(const Receipt& receipt) {
  JsonWriter json;
  json.Object([&] { WriteReceipt(json, receipt); });
  return std::move(json).Finish();
}

std::string AuditJson(std::string_view node, std::span<const Receipt> receipts) {
  JsonWriter json;
  json.Object([&] {
    json.Key("node").TextOrNull(node);
    json.Key("commands").Objects(receipts, [&](const Receipt& receipt) {
      WriteReceipt(json, receipt);
    });
  });
  return std::move(json).Finish();
}

net::Response Present(bool encoded, const snapshot::Answers& answers,
                      const std::function<std::string()>& json) {
  return encoded ? EncodedResponse(snapshot::ToBytes(answers)) : JsonResponse(json());
}

net::Response Present(bool encoded, const Receipt& receipt) {
  const Objection& why = receipt.objection;
  if (encoded || !why)
    return Present(encoded, {.receipts = {receipt}}, [&] { return ReceiptJson(receipt); });
  return Problem(
      StatusOf(why.code), Word(why.code), OneLine({why.message, why.cure}),
      [&](JsonWriter& json) { json.Key("command").Object([&] { WriteReceipt(json, receipt); }); });
}

Result<snapshot::Answers> DecodeAnswers(const Result<std::string>& bytes) {
  if (!bytes) return Failure(bytes.error());
  auto answers = snapshot::FromBytes<snapshot::Answers>(*bytes);
  if (!answers) return Fail("the answer is damaged, or is from a later release");
  return *std::move(answers);
}

}  // namespace gpuward::api
