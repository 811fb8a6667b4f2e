// The record that an agent stores so that its repairs survive its own restart and the node's. Any
// thread may call these functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/repair.h"

namespace gpuward::wire {

/// The latest repair of one GPU, with the facts that only its own agent needs.
struct RepairState {
  Repair repair = {};
  std::string pci_address = {};
  /// The boot in which the repair started, or in which its latest test was due.
  std::string boot_id = {};
  /// The ID of the reset or the diagnostic run that belongs to the present step, if there is one.
  /// The ID is stored before the command is sent, so the journal keeps a reset from running twice.
  std::string command_id = {};
  bool may_reboot = false;  ///< If a reset does not help, the repair goes on to a reboot.
  WallTime retry_at = {};   ///< A command that had to be given up is not sent again before this.
  int tests_started = 0;
  /// A remedy may have wiped the GPU's findings, and the GPU has not passed a test since.
  bool needs_test = false;
  /// The repair has ended without mending the fault, so that fault starts no automatic repair.
  bool fault_remains = false;
  /// How many automatic repairs the GPU has had in quick succession, counting this one.
  int automatic_in_a_row = 0;
  /// The profiles of the GPU's MIG instances before the remedy, as `mig create` takes them.
  std::string mig_profiles = {};

  bool operator==(const RepairState&) const = default;
};

struct RepairRecord {
  std::vector<RepairState> states = {};
};

std::string Encode(const RepairRecord& record);

/// Decodes untrusted bytes, and returns nothing if the bytes are damaged.
std::optional<RepairRecord> DecodeRepairRecord(std::string_view bytes);

}  // namespace gpuward::wire
