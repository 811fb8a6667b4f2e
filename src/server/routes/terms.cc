// What people decide about nodes. Each change is stored together with its record in the audit log.

#include "api/fleet_shapes.h"
#include "base/text.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

constexpr std::size_t kLongestText = 1024;
constexpr std::size_t kMostDeclaredAtOnce = 1000;

/// Answers with the nodes as they then are.
Answering Change(const Call& call, Outcome<std::vector<std::string>> nodes, Receipt deed,
                 std::function<void(NodeRow&)> change) {
  const std::vector<std::string> names = co_await OrRefuse(std::move(nodes));
  Result<> stored = co_await call.services.vault.Run(
      [names, deed = std::move(deed), change = std::move(change)](Records& records) {
        return records.ChangeNodes([&]() -> Result<> {
          for (Receipt record = deed; const std::string& name : names) {
            NodeRow node = TRY(records.GetNode(name));
            change(node);
            TRY(records.PutTerms(name, node.terms));
            record.node = name;
            TRY(records.Enter(record, false));
          }
          return {};
        });
      });
  co_await OrRefuse(std::move(stored));
  co_await OrRefuse(co_await call.services.mirror.CatchUp(call.services.vault));
  snapshot::Answers answers;
  for (const std::string& name : names) {
    if (const auto member = call.services.roster.Find(name))
      answers.nodes.push_back(call.View(*member));
  }
  co_return api::Present(call.encoded, answers,
                         [&] { return api::NodesJson(answers.nodes, false); });
}

Answering ChangeOne(const Call& call, Action action, std::string value,
                    std::function<void(NodeRow&)> change) {
  const auto names = [&]() -> Outcome<std::vector<std::string>> {
    if (value.size() > kLongestText)
      return Refusal(400, "bad_parameter", fmt::format("a reason may have {} bytes", kLongestText));
    return std::vector{TRY(call.TheNode())->name};
  }();
  return Change(call, names, call.Deed("", action, std::move(value)), std::move(change));
}

Outcome<std::vector<std::string>> ReadDeclaration(const Call& call, Declaration& declaration) {
  const std::optional<HostList> hosts = TRY(call.Hosts());
  const auto gpus = TRY(call.arguments.Integer("gpus", 0, Hub::kMostGpus));
  const std::string properties = call.arguments.Text("properties").value_or("");
  if (!hosts || !hosts->Globs().empty() || hosts->Names().size() > kMostDeclaredAtOnce || !gpus ||
      properties.size() > kLongestText) {
    return Refusal(
        400, "bad_parameter",
        fmt::format(
            "it takes gpus, and in node up to {} names and no glob; properties may have {} bytes",
            kMostDeclaredAtOnce, kLongestText));
  }
  declaration.gpus = static_cast<int>(*gpus);
  declaration.processors =
      static_cast<int>(TRY(call.arguments.Integer("processors", 0, INT32_MAX)).value_or(0));
  if (!properties.empty()) {
    for (const std::string_view property : Split(properties, ','))
      declaration.properties.emplace_back(Trim(property));
  }
  std::vector<std::string> names = hosts->Names();
  for (std::string& name : names) {
    const Roster& roster = call.services.roster;
    const auto member =
        roster.Find(name) ? roster.Find(name) : roster.Find(std::string(ShortHostName(name)));
    if (member && (ShortHostName(member->name) == name || member->name == ShortHostName(name)))
      name = member->name;
  }
  return names;
}

}  // namespace

Answering Declare(const Call& call) {
  Declaration declaration;
  auto names = ReadDeclaration(call, declaration);
  return Change(call, std::move(names),
                call.Deed("", Action::kDeclare, std::to_string(declaration.gpus)),
                [declaration](NodeRow& node) {
                  node.terms.removed = false;
                  node.terms.declared = declaration;
                  node.terms.declared->node = node.name;
                });
}

Answering Drain(const Call& call) {
  const std::string reason = call.arguments.Text("reason").value_or("");
  return ChangeOne(call, Action::kDrain, reason,
                   [reason](NodeRow& node) { node.terms.drain = reason; });
}

Answering Resume(const Call& call) {
  return ChangeOne(call, Action::kResume, "", [](NodeRow& node) { node.terms.drain.reset(); });
}

Answering Revoke(const Call& call) {
  return ChangeOne(call, Action::kRevoke, "", [](NodeRow& node) {
    node.terms.key.clear();
    node.terms.revoked_at = std::chrono::system_clock::now();
    node.terms.revoked_in = node.revision;
  });
}

Answering Remove(const Call& call) {
  return ChangeOne(call, Action::kRemove, "", [](NodeRow& node) {
    node.terms = {.removed = true, .revoked_in = node.terms.revoked_in};
  });
}

}  // namespace gpuward::server::routes
