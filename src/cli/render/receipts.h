// Renders the receipts of commands that change GPUs, for people to read.
#pragma once

#include <span>

#include "cli/render/terminal.h"
#include "control/command.h"

namespace gpuward::cli {

/// Returns the receipt's error, if it has one, with the exit status and the hint that a user needs.
Result<> CheckReceipt(const Receipt& receipt, bool via_fleet);

/// Returns a table of the receipts' changes, or of the MIG profiles that the receipts list. The
/// text is empty if there are no changes.
std::string ShowChanges(std::span<const Receipt> receipts, bool with_node,
                        const Terminal& terminal);

std::string ShowAudit(std::span<const Receipt> receipts, bool with_node, const Terminal& terminal);

}  // namespace gpuward::cli
