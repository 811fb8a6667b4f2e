// Writes what was done to a holder to the agent's log and to the audit log.
#pragma once

#include <functional>

#include "agent/enforcement/holder.h"
#include "control/command.h"

namespace gpuward::agent {

/// Does what `Controller::Record` does.
using RecordInAuditLog =
    std::function<void(Command, std::vector<ChangeRecord>, std::function<void(bool stored)>)>;

struct HolderAuditEntry {
  Action action;
  std::string who;
  Outcome outcome;  ///< `kPlanned` marks the entry as a dry run.
  std::string message;
};

void AuditHolder(
    const RecordInAuditLog& record, const Holder& holder, const HolderAuditEntry& entry,
    std::function<void(bool stored)> done = [](bool) {});

}  // namespace gpuward::agent
