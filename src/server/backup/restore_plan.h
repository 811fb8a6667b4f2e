// Decides which tokens and nodes a restored fleet has, and lists what the restore undoes. The
// "target" is the database that the restore replaces. These functions do no I/O.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "server/records/fleet_store.h"

namespace gpuward::server::backup {

/// Who may use a fleet.
struct FleetMembers {
  std::int64_t revision = 0;
  std::string authority = {};  ///< The certificate of the server's own authority, if it has one.
  std::map<std::string, Token> tokens = {};      ///< By the hash of the token's text.
  std::map<std::string, StoredNode> nodes = {};  ///< By name. Removed nodes are included.
};

/// How the audit logs of the backup and the target differ. That shows which of them is newer,
/// without trusting any clock.
struct AuditComparison {
  std::int64_t shared = 0;
  std::int64_t only_in_target = 0;
  /// The backup has an entry that the target lacks, and cannot have pruned.
  bool target_is_behind = false;
  /// The names of the tokens whose creation, and of the nodes whose join, the target has not seen.
  std::set<std::string> unseen_tokens = {};
  std::set<std::string> unseen_joins = {};
};

struct RestorePolicy {
  bool keep_tokens = false;
  bool undo_revocations = false;
};

/// What the target can say about the time since the backup.
enum class TargetState : std::uint8_t { kEmpty, kDamaged, kOtherFleet, kBehind, kUpToDate };

/// What happens to a token or a node. A report lists them in this order.
enum class Effect : std::uint8_t {
  kTokenStaysRevoked,
  kTokenUnrevoked,
  kTokenLost,
  kTokenExpires,
  kTokenKept,
  kNodeStaysRevoked,
  kNodeUnrevoked,
  kNodeKeepsNewKey,
  kNodeUnremoved,
  kNodeLost,
  kNodeUndrained,
  kNodeDrainedAgain,
  kDeclarationUndone,
};

struct RestorePlan {
  TargetState target = TargetState::kEmpty;
  FleetMembers members = {};  ///< The token `admin` is left out, because it is made anew.
  std::map<Effect, std::set<std::string>> effects = {};
};

/// What could be read of the target.
struct TargetFacts {
  bool damaged = false;  ///< Damage has kept `members` from being read.
  std::optional<FleetMembers> members = {};
  std::optional<AuditComparison> audit = {};
};

RestorePlan PlanRestore(const FleetMembers& backup, const TargetFacts& target, RestorePolicy policy,
                        WallTime now);

}  // namespace gpuward::server::backup
