// Commands that change GPUs, and their receipts as people read them.
#pragma once

#include <span>

#include "api/client.h"
#include "cli/commands/commands.h"
#include "cli/source/local_agent.h"
#include "cli/render/terminal.h"

namespace gpuward::cli {

Result<Command> CommandFor(const Invocation& invocation, const ControlOptions& options);

/// Has this node's agent carry it out. `visible` is resolved here.
Result<Receipt> RunHere(NodeSource& agent, Command command);

/// Its objection as an error, if it has one.
Result<ExitStatus> StatusOf(const Receipt& receipt);

/// Their changes, or the MIG profiles that they list. Empty if they have none.
std::string ShowChanges(std::span<const Receipt> receipts, bool with_node,
                        const Terminal& terminal);

Result<api::Parameters> AuditParameters(const Period& period, const Given& given);
/// Leaves those that have to do with the GPUs that `--gpu` names.
Result<> NarrowAudit(const Invocation& invocation, std::vector<Receipt>& receipts);
std::string ShowAudit(std::span<const Receipt> receipts, bool with_node, const Terminal& terminal);

}  // namespace gpuward::cli
