#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "config/orders.h"
#include "model/plan.h"
#include "model/selector.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

/// The refusals that need nothing of the node, in their order. It checks all of the rest.
Checked<> Screen(const Call& call, const Member* member, const Command& command) {
  if (call.token.role < Role::kOperator)
    return Deny(
        Denial::kNotPermitted,
        fmt::format("the token {} is a viewer's, and this takes an operator's", call.token.name));
  if (!member)
    return Deny(Denial::kUnknownNode, "there is no node " + Quoted(call.name),
                "`gpuward nodes` lists them");
  const NodeView node = call.View(*member);
  TRY(CheckConnected(node));
  const std::vector<GpuBrief>& reported = member->presence.brief.gpus;
  if (reported.empty() && node.gpus > 0 && !command.Has(Action::kDetach) &&
      !command.Has(Action::kAttach)) {
    return Deny(
        Denial::kGpusNotReported,
        fmt::format("the GPUs of {} are only declared: it has never reported any", node.name),
        "run `gpuward doctor` there");
  }
  // Reports have no partitions.
  const auto selectors = ParseSelectors(command.gpus);
  if (selectors && std::ranges::any_of(*selectors, &Selector::NamesPartition)) return {};
  std::vector<Gpu> gpus;
  std::ranges::transform(reported, std::back_inserter(gpus), &GpuBrief::AsGpu);
  TRY(TargetsOf(command, gpus));
  // The node names its driver when it refuses what that does not support.
  const auto orders = config::CheckOrders(command.orders);
  if (!orders && orders.error().code != Denial::kNotSupported)
    return std::unexpected(orders.error());
  return {};
}

}  // namespace

Answering RunCommand(const Call& call) {
  Vault& vault = call.services.vault;
  Command command = co_await OrRefuse(api::ReadCommand(call.arguments));
  command.who = "token:" + call.token.name;
  command.from = call.address;
  command.job.clear();
  // With one of their own choice, a viewer could stop another's command.
  if (call.token.role < Role::kOperator) command.id = RandomHex(8);

  const std::shared_ptr<const Member> member = call.services.roster.Find(call.name);
  const Checked<> screened = Screen(call, member.get(), command);
  Receipt receipt{
      member ? member->name : call.name,
      command,
      Fate::kUnknown,
      {Denial::kInterrupted, "it has been journalled, and the node has not reported on it"}};
  if (!screened) receipt.Refuse(screened.error());

  if (!command.Has(Action::kMigProfiles)) {
    const auto entered = co_await vault.Run(
        [receipt, open = screened.has_value(), known = member != nullptr](Records& records) {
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
      receipt.Refuse({Denial::kNotRecorded, "it cannot be journalled: " + entered.error().message,
                      "try again"});
  }
  if (receipt.fate == Fate::kRefused) co_return api::Present(call.encoded, receipt);

  receipt = co_await call.services.relay.Dispatch(*member, command, SinceBoot() - call.given_at);
  const Denial code = receipt.objection.code;
  if (code == Denial::kUnreachable || code == Denial::kTimedOut || code == Denial::kExpired)
    std::ignore =
        co_await vault.Run([receipt](Records& records) { return records.Settle(receipt); });
  co_return api::Present(call.encoded, receipt);
}

Answering Audit(const Call& call) {
  const api::AuditFilter filter = co_await OrRefuse(api::ReadAuditFilter(call.arguments));
  std::optional<HostList> hosts = co_await OrRefuse(call.Hosts());
  if (const auto member =
          call.services.roster.Find(Lower(call.arguments.Text("node").value_or(""))))
    hosts = *HostList::Parse(member->name);
  auto found = co_await call.services.vault.Run(
      [filter, hosts](Records& records) { return records.Audit(filter, hosts); });
  const snapshot::Answers answers{.receipts = co_await OrRefuse(std::move(found))};
  co_return api::Present(call.encoded, answers,
                         [&] { return api::AuditJson("", answers.receipts); });
}

}  // namespace gpuward::server::routes
