// Follows the repairs that one command has started through successive lists of repairs. It does no
// I/O and reads no clock.
#pragma once

#include <chrono>
#include <span>

#include "control/command.h"
#include "model/repair_list.h"

namespace gpuward::cli {

class RepairProgress {
 public:
  /// A list can lag behind a receipt, and an agent that has just started can list nothing. So a
  /// repair counts as lost only after the lists have lacked it for this long.
  static constexpr std::chrono::seconds kPatience{60};

  /// Follows each repair that the receipts say has started, or was under way already.
  explicit RepairProgress(std::span<const Receipt> receipts);

  /// Takes in a list that arrived at `now`, which is a time on any steady clock. Returns the
  /// repairs whose step, message or connection has changed.
  std::vector<ListedRepair> Update(const RepairList& list, std::chrono::nanoseconds now);

  /// Says that no list could be had, so that the time without lists does not count as missing.
  void NoteOutage();

  /// Whether each repair has ended or is lost.
  bool IsOver() const;
  bool AllAreRepaired() const;

  /// Returns the last known state of each repair that has been listed, by node and GPU.
  std::vector<ListedRepair> Latest() const;
  /// Returns the repairs whose outcome will not be known. Only their nodes and GPUs are reliable.
  std::vector<ListedRepair> Lost() const;

 private:
  struct Followed {
    ListedRepair latest;  // The ID is empty until a repair that was under way has been listed.
    bool was_listed = false;
    bool is_lost = false;
    std::optional<std::chrono::nanoseconds> missing_since = {};

    bool IsOver() const { return is_lost || latest.repair.HasEnded(); }
    /// `listed` is the GPU's latest repair, or null. Returns whether there is news.
    bool Update(const ListedRepair* listed, std::chrono::nanoseconds now);
  };

  std::vector<Followed> followed_;
};

}  // namespace gpuward::cli
