#include "server/backup/restore_plan.h"

#include <algorithm>

#include "server/auth/authority.h"

namespace gpuward::server::backup {
namespace {

using enum Effect;

TargetState StateOf(const FleetMembers& backup, const TargetFacts& target) {
  if (!target.members) return target.damaged ? TargetState::kDamaged : TargetState::kEmpty;
  // Two fleets may use one authority of their site, but they never share an audit entry.
  const bool own_authorities = !backup.authority.empty() && !target.members->authority.empty();
  const bool same_fleet = own_authorities ? backup.authority == target.members->authority
                                          : !target.audit || target.audit->shared > 0;
  if (!same_fleet) return TargetState::kOtherFleet;
  return target.audit && target.audit->target_is_behind ? TargetState::kBehind
                                                        : TargetState::kUpToDate;
}

bool SameDeclaration(const NodeSpec& a, const NodeSpec& b) {
  if (!a.declared || !b.declared) return !a.declared && !b.declared;
  return a.declared->gpus == b.declared->gpus && a.declared->processors == b.declared->processors &&
         a.declared->properties == b.declared->properties;
}

class Planner {
 public:
  Planner(const FleetMembers& backup, const TargetFacts& target, RestorePolicy policy, WallTime now)
      : backup_(backup),
        target_(target.members.value_or(FleetMembers())),
        audit_(target.audit.value_or(AuditComparison())),
        policy_(policy),
        now_(now),
        plan_{StateOf(backup, target),
              {std::max(backup.revision, target_.revision), backup.authority, {}, backup.nodes}} {}

  RestorePlan Plan() && {
    for (const auto& [hash, token] : backup_.tokens) {
      if (token.name != kAdminTokenName) PlanToken(hash, token);
    }
    for (const auto& [hash, token] : target_.tokens) {
      if (token.name != kAdminTokenName && !backup_.tokens.contains(hash))
        Note(kTokenLost, token.name);
    }
    for (const auto& [name, node] : target_.nodes) {
      if (IsSameFleet()) {
        PlanNode(node);
      } else if (!node.spec.removed) {
        Note(kNodeLost, name);
      }
    }
    return std::move(plan_);
  }

 private:
  bool IsSameFleet() const {
    return plan_.target == TargetState::kUpToDate || plan_.target == TargetState::kBehind;
  }

  void Note(Effect effect, const std::string& name) { plan_.effects[effect].insert(name); }

  bool HasExpired(const Token& token) const { return token.expires && *token.expires <= now_; }

  void PlanToken(const std::string& hash, Token token) {
    const auto present = target_.tokens.find(hash);
    const bool in_target = present != target_.tokens.end();
    if (IsSameFleet() && !in_target && !audit_.unseen_tokens.contains(token.name)) {
      const bool stays_revoked = !policy_.undo_revocations || !token.reusable;
      Note(stays_revoked ? kTokenStaysRevoked : kTokenUnrevoked, token.name);
      if (stays_revoked) return;
    }
    // An earlier restore may have expired the token.
    if (in_target && HasExpired(present->second) && !policy_.undo_revocations)
      token.expires = present->second.expires;
    if (!HasExpired(token)) {
      // Nodes may need a join token at every boot, so one that is known to be good is kept. A token
      // that works only once may have been used, whatever the policy says.
      const bool known_good = in_target && plan_.target == TargetState::kUpToDate;
      const bool kept =
          (token.role == Role::kJoin && known_good) || (policy_.keep_tokens && token.reusable);
      Note(kept ? kTokenKept : kTokenExpires, token.name);
      // The date is one at which the token has expired even on a replica whose clock is behind.
      if (!kept) token.expires = std::min(token.created, now_);
    }
    plan_.members.tokens[hash] = std::move(token);
  }

  void PlanNode(const StoredNode& present) {
    const std::string& name = present.name;
    StoredNode& node =
        plan_.members.nodes.try_emplace(name, StoredNode{name, 0, {.removed = true}}).first->second;
    NoteOperatorsChanges(name, node.spec, present.spec);
    PlanKey(name, node.spec, present.spec);
    // The target knows better which host the node is, and which GPUs it has.
    if (!node.spec.key.empty() && node.spec.key == present.spec.key && present.status &&
        (!node.status || present.status->session >= node.status->session)) {
      node.status = present.status;
      node.spec.refused_hosts = present.spec.refused_hosts;
    }
  }

  void NoteOperatorsChanges(const std::string& name, const NodeSpec& then,
                            const NodeSpec& present) {
    if (present.removed) {
      if (!then.removed) Note(kNodeUnremoved, name);
      return;
    }
    if (!SameDeclaration(then, present)) Note(kDeclarationUndone, name);
    if (present.drain_reason && !then.drain_reason) Note(kNodeUndrained, name);
    if (!present.drain_reason && then.drain_reason) Note(kNodeDrainedAgain, name);
  }

  /// A key that has been revoked or replaced since the backup does not become valid again.
  void PlanKey(const std::string& name, NodeSpec& spec, const NodeSpec& present) {
    const bool has_newer_key =
        !present.key.empty() && present.key != spec.key && !audit_.unseen_joins.contains(name);
    if (has_newer_key) Note(spec.key.empty() ? kNodeLost : kNodeKeepsNewKey, name);
    if (has_newer_key && !spec.key.empty()) spec.key = present.key;

    if (present.revoked_at_revision <= spec.revoked_at_revision) return;
    const bool still_revoked = present.key.empty();
    if (policy_.undo_revocations) {
      if (still_revoked && !spec.key.empty()) Note(kNodeUnrevoked, name);
      return;
    }
    // This also keeps the backup's join tokens from enrolling a node that the backup does not have.
    spec.revoked_at_revision = present.revoked_at_revision;
    if (!still_revoked) return;
    Note(kNodeStaysRevoked, name);
    spec.key.clear();
    if (!spec.removed) spec.revoked_at = present.revoked_at.value_or(now_);
  }

  const FleetMembers& backup_;
  FleetMembers target_;
  AuditComparison audit_;
  RestorePolicy policy_;
  WallTime now_;
  RestorePlan plan_;
};

}  // namespace

RestorePlan PlanRestore(const FleetMembers& backup, const TargetFacts& target, RestorePolicy policy,
                        WallTime now) {
  return Planner(backup, target, policy, now).Plan();
}

}  // namespace gpuward::server::backup
