#include <algorithm>

#include "base/system/random.h"
#include "base/text/strings.h"
#include "config/instructions.h"
#include "control/plan.h"
#include "model/selector.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

/// The refusals that need nothing of the node, in their order. It checks all of the rest.
Result<> Screen(const Call& call, const NodeEntry* entry, const Command& command) {
  if (call.token.role < Role::kOperator)
    return Fail(
        ErrorCode::kNotPermitted,
        fmt::format("the token {} is a viewer's, and this takes an operator's", call.token.name));
  if (!entry)
    return Fail(ErrorCode::kUnknownNode, "there is no node " + Quoted(call.name),
                "`gpuward nodes` lists them");
  const NodeView node = call.View(*entry);
  TRY(CheckConnected(node));
  const std::vector<GpuSummary>& reported = entry->status.summary.gpus;
  if (reported.empty() && node.gpus > 0 && !command.Has(Action::kDetach) &&
      !command.Has(Action::kAttach)) {
    return Fail(
        ErrorCode::kGpusNotReported,
        fmt::format("the GPUs of {} are only declared: it has never reported any", node.name),
        "run `gpuward doctor` there");
  }
  // Reports have no partitions.
  const auto selectors = ParseSelectors(command.gpus);
  if (selectors && std::ranges::any_of(*selectors, &Selector::NamesPartition)) return {};
  std::vector<Gpu> gpus;
  std::ranges::transform(reported, std::back_inserter(gpus), &GpuSummary::AsGpu);
  TRY(TargetsOf(command, gpus));
  // The node names its driver when it refuses what that does not support.
  const auto instructions = config::CheckOrders(command.instructions);
  if (!instructions && instructions.error().code != ErrorCode::kNotSupported)
    return std::unexpected(instructions.error());
  return {};
}

}  // namespace

Answering RunCommand(const Call& call) {
  DatabaseWorker& database_worker = call.services.database_worker;
  Command command = co_await OrRefuse(api::ReadCommand(call.arguments));
  command.who = "token:" + call.token.name;
  command.from = call.address;
  command.job.clear();
  // With one of their own choice, a viewer could stop another's command.
  if (call.token.role < Role::kOperator) command.id = RandomHex(8);

  const std::shared_ptr<const NodeEntry> entry = call.services.registry.Find(call.name);
  const Result<> screened = Screen(call, entry.get(), command);
  Receipt receipt{entry ? entry->name : call.name, command, Outcome::kUnknown,
                  Error{ErrorCode::kInterrupted,
                        "it has been journalled, and the node has not reported on it"}};
  if (!screened) receipt.Reject(screened.error());

  if (!command.Has(Action::kMigProfiles)) {
    const auto entered = co_await database_worker.Run(
        [receipt, open = screened.has_value(), known = entry != nullptr](FleetStore& records) {
          Result<std::optional<Receipt>> earlier;
          const Result<> stored = records.Sql().Transact(open, [&] {
            earlier = records.Enter(receipt, open, known);
            return earlier ? Result<>() : Failure(earlier.error());
          });
          return stored ? earlier : Failure(stored.error());
        });
    if (entered && *entered)
      co_return api::Present(call.encoded, AnswerToRepeat(**entered, command));
    if (!entered && screened)
      receipt.Reject({ErrorCode::kNotRecorded,
                      "it cannot be journalled: " + entered.error().message, "try again"});
  }
  if (receipt.outcome == Outcome::kRefused) co_return api::Present(call.encoded, receipt);

  receipt = co_await call.services.relay.Dispatch(*entry, command, SinceBoot() - call.given_at);
  const ErrorCode code = CodeOf(receipt.error);
  if (code == ErrorCode::kUnreachable || code == ErrorCode::kTimedOut ||
      code == ErrorCode::kExpired)
    std::ignore = co_await database_worker.Run(
        [receipt](FleetStore& records) { return records.Settle(receipt); });
  co_return api::Present(call.encoded, receipt);
}

Answering Audit(const Call& call) {
  const api::AuditFilter filter = co_await OrRefuse(api::ReadAuditFilter(call.arguments));
  std::optional<HostList> hosts = co_await OrRefuse(call.Hosts());
  if (const auto entry =
          call.services.registry.Find(Lower(call.arguments.Text("node").value_or(""))))
    hosts = *HostList::Parse(entry->name);
  auto found = co_await call.services.database_worker.Run(
      [filter, hosts](FleetStore& records) { return records.Audit(filter, hosts); });
  const wire::ApiReply answers{.receipts = co_await OrRefuse(std::move(found))};
  co_return api::Present(call.encoded, answers,
                         [&] { return api::AuditJson("", answers.receipts); });
}

}  // namespace gpuward::server::routes
