#include "api/commands.h"

#include "api/response.h"
#include "base/system/random.h"
#include "base/text/strings.h"

namespace gpuward::api {
namespace {

using namespace std::chrono_literals;

constexpr auto kDefaultTimeout = 30s;
constexpr auto kDefaultResetTimeout = 120s;
constexpr auto kMinTimeout = 1s;
constexpr auto kMaxTimeout = 10min;
constexpr auto kMinLease = 1s;
constexpr std::size_t kMaxIdBytes = 64;
constexpr std::size_t kMaxSelectorsBytes = 4096;
constexpr std::size_t kMaxValueBytes = 256;

void WriteChange(JsonWriter& json, const ChangeRecord& change) {
  json.Field("index", change.index);
  json.Key("uuid").TextOrNull(change.uuid);
  json.Field("action", EnumName(change.action));
  json.Key("before").TextOrNull(change.before);
  json.Key("wanted").TextOrNull(change.wanted);
  json.Key("after").TextOrNull(change.after);
  json.Field("outcome", EnumName(change.outcome));
  json.Key("message").TextOrNull(change.message);
  if (change.action != Action::kMigProfiles) return;
  json.Key("profiles").Objects(change.profiles, [&](const MigProfile& profile) {
    json.Field("name", profile.name);
    json.Field("slices", profile.slices);
    json.Field("memory_bytes", profile.memory_bytes);
    json.Field("multiprocessors", profile.multiprocessors);
    json.Field("most", profile.max_instances);
    json.Field("free", profile.free);
  });
}

/// Returns 0 if the parameter is absent.
Result<std::chrono::nanoseconds> ReadPositiveDuration(const RequestParameters& parameters,
                                                      std::string_view name) {
  const std::optional<std::string> text = parameters.Text(name);
  if (!text) return 0s;
  const std::chrono::nanoseconds duration = ParseDuration(*text).value_or(0s);
  if (duration > 0s) return duration;
  return BadParameter(name, Quoted(*text) + " is not a duration above 0",
                      "write it like 30s or 5m");
}

Result<> ReadDiagOptions(const RequestParameters& parameters, Command& command) {
  for (const std::string_view name : {"diag_tests", "diag_duration", "diag_lease"}) {
    if (parameters.Text(name) && !command.Has(Action::kDiag))
      return BadParameter(name, "it goes only with the action diag", "add diag=LEVEL");
  }
  command.diag_tests = TRY(parameters.BoundedText("diag_tests", kMaxValueBytes));
  command.diag_duration = TRY(ReadPositiveDuration(parameters, "diag_duration"));
  command.diag_lease = TRY(ReadPositiveDuration(parameters, "diag_lease"));
  if (command.diag_lease > 0s && command.diag_lease < kMinLease)
    return BadParameter("diag_lease", "a lease must be at least 1s");
  return {};
}

std::optional<double> SecondsIfSet(std::chrono::nanoseconds duration) {
  return duration > 0s ? std::optional(Seconds(duration)) : std::nullopt;
}

}  // namespace

std::chrono::nanoseconds TimeoutOrDefault(const Command& command) {
  const bool resets = command.HasTrait(&ActionTraits::needs_driver_alone);
  return command.timeout.count() > 0
             ? command.timeout
             : std::chrono::nanoseconds(resets ? kDefaultResetTimeout : kDefaultTimeout);
}

bool IsCommandId(std::string_view id) {
  return !id.empty() && id.size() <= kMaxIdBytes &&
         Lower(id).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") ==
             std::string::npos;
}

Result<Command> ReadCommand(const RequestParameters& parameters) {
  Command command{.id = parameters.Text("id").value_or(RandomHex(8)),
                  .time = std::chrono::system_clock::now(),
                  .gpus = TRY(parameters.BoundedText("gpu", kMaxSelectorsBytes)),
                  .force = TRY(parameters.Flag("force")),
                  .dry_run = TRY(parameters.Flag("dry_run")),
                  .job = TRY(parameters.BoundedText("job", kMaxValueBytes))};
  if (!IsCommandId(command.id)) {
    return BadParameter(
        "id",
        fmt::format("a command's ID has up to {} letters, digits, dots, dashes and underscores",
                    kMaxIdBytes));
  }
  for (const Action action : kAllValues<Action>) {
    if (TraitsOf(action).takes_value && parameters.Text(EnumName(action))) {
      command.instructions.push_back(
          {action, TRY(parameters.BoundedText(EnumName(action), kMaxValueBytes))});
    } else if (TRY(parameters.Flag(EnumName(action)))) {
      command.instructions.push_back({action});
    }
  }
  TRY(ReadDiagOptions(parameters, command));
  command.skip_breaker = TRY(parameters.Flag("skip_breaker"));
  if (command.skip_breaker && !command.Has(Action::kRepair))
    return BadParameter("skip_breaker", "it goes only with the action repair");
  command.dry_run = command.dry_run || command.Has(Action::kMigProfiles);
  command.timeout = TimeoutOrDefault(command);
  if (const std::optional<std::string> text = parameters.Text("timeout")) {
    command.timeout = ParseDuration(*text).value_or(0s);
    if (command.timeout < kMinTimeout || command.timeout > kMaxTimeout)
      return BadParameter("timeout", Quoted(*text) + " is not a duration from 1s to 10m");
  }
  return command;
}

QueryParameters ParametersOf(const Command& command) {
  QueryParameters parameters{{"id", command.id}};
  if (!command.gpus.empty()) parameters.emplace_back("gpu", command.gpus);
  if (!command.job.empty()) parameters.emplace_back("job", command.job);
  for (const Instruction& instruction : command.instructions)
    parameters.emplace_back(EnumName(instruction.action),
                            TraitsOf(instruction.action).takes_value ? instruction.value : "true");
  if (command.force) parameters.emplace_back("force", "true");
  if (command.dry_run) parameters.emplace_back("dry_run", "true");
  if (command.skip_breaker) parameters.emplace_back("skip_breaker", "true");
  if (!command.diag_tests.empty()) parameters.emplace_back("diag_tests", command.diag_tests);
  for (const auto& [name, duration] : {std::pair("timeout", command.timeout),
                                       {"diag_duration", command.diag_duration},
                                       {"diag_lease", command.diag_lease}}) {
    if (duration > 0s) parameters.emplace_back(name, fmt::format("{}s", Seconds(duration)));
  }
  return parameters;
}

Result<AuditFilter> ReadAuditFilter(const RequestParameters& parameters) {
  const auto [from, to] = TRY(parameters.Period(std::nullopt));
  const std::optional<std::string> id = parameters.Text("id");
  if (id && !IsCommandId(*id))
    return BadParameter("id", Quoted(*id) + " is not a valid ID for a command");
  return AuditFilter{from, to, id.value_or(""),
                     TRY(parameters.Integer("limit", 1, kMaxReceiptsInAnswer)).value_or(100)};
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
  json.Key("orders").Objects(command.instructions, [&](const Instruction& instruction) {
    json.Field("action", EnumName(instruction.action));
    json.Key("value").TextOrNull(instruction.value);
  });
  json.Field("force", command.force);
  json.Field("dry_run", command.dry_run);
  json.Key("job").TextOrNull(command.job);
  if (command.Has(Action::kDiag)) {
    json.Key("diag_tests").TextOrNull(command.diag_tests);
    json.Field("diag_duration_seconds", SecondsIfSet(command.diag_duration));
    json.Field("diag_lease_seconds", SecondsIfSet(command.diag_lease));
  }
  if (command.Has(Action::kRepair)) json.Field("skip_breaker", command.skip_breaker);
  json.Field("outcome", EnumName(receipt.outcome));
  const Error error = receipt.error.value_or(Error{.code = ErrorCode::kNone});
  json.Key("code").TextOrNull(EnumName(error.code));
  json.Key("message").TextOrNull(error.message);
  json.Key("hint").TextOrNull(error.hint);
  json.Key("changes").Objects(receipt.changes,
                              [&](const ChangeRecord& change) { WriteChange(json, change); });
}

std::string ReceiptJson(const Receipt& receipt) {
  return JsonObject([&](JsonWriter& json) { WriteReceipt(json, receipt); });
}

std::string AuditJson(std::string_view node, std::span<const Receipt> receipts) {
  return JsonObject([&](JsonWriter& json) {
    json.Key("node").TextOrNull(node);
    json.Key("commands").Objects(receipts, [&](const Receipt& receipt) {
      WriteReceipt(json, receipt);
    });
  });
}

net::HttpResponse EncodedOrJson(bool encoded, const wire::ApiReply& reply,
                                const std::function<std::string()>& json) {
  return encoded ? EncodedResponse(wire::ToBytes(reply)) : JsonResponse(json());
}

net::HttpResponse ReceiptResponse(bool encoded, const Receipt& receipt) {
  const std::optional<Error>& error = receipt.error;
  if (encoded || !error)
    return EncodedOrJson(encoded, {.receipts = {receipt}}, [&] { return ReceiptJson(receipt); });
  return ProblemResponse(*error, [&](JsonWriter& json) {
    json.Key("command").Object([&] { WriteReceipt(json, receipt); });
  });
}

Result<wire::ApiReply> DecodeApiReply(const Result<std::string>& bytes) {
  if (!bytes) return Failure(bytes.error());
  auto reply = wire::FromBytes<wire::ApiReply>(*bytes);
  if (!reply)
    return Fail(ErrorCode::kBadAnswer, "the answer is damaged, or is from a later release");
  return *std::move(reply);
}

}  // namespace gpuward::api
