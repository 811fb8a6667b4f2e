// Applies the breaker's rules to the fleet's database. Every change is decided and stored under the
// lock of the fleet's revision, so two replicas never give away the same place. Call these
// functions on the thread that uses `database`.
#pragma once

#include "server/repair/breaker_rules.h"

namespace gpuward::server {

/// Returns a decision that the database agrees with. It writes only if something has changed.
Result<BreakerDecision> DecideAndStore(FleetStore& database, const FleetSnapshot& fleet,
                                       const BreakerLimits& limits);

/// Lets repairs go on, and adds `audit_record` to the audit log in the same transaction.
Result<> ResetBreaker(FleetStore& database, const FleetSnapshot& fleet,
                      const Receipt& audit_record);

}  // namespace gpuward::server
