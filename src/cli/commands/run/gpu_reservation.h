// Gets the GPUs of `gpuward run --gpus`: it takes a place in the queue, waits if it may, chooses
// the devices and holds them. Use it from one thread.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands/commands.h"
#include "cli/commands/run/gpu_hold.h"
#include "cli/commands/run/gpu_visibility.h"
#include "cli/commands/run/queue_ticket.h"
#include "cli/source/gpu_selection.h"

namespace gpuward::cli {

/// A default reservation has no GPUs, and its methods do nothing.
class GpuReservation {
 public:
  /// Says on stderr what it waits for. Call it before starting any thread.
  static Result<GpuReservation> Make(GpuSelection& selection, const RunOptions& options);

  /// Sets the visibility variables, and ties the hold to this process. Call it in the command,
  /// between fork and exec, so that an agent that is started on demand still sees every GPU.
  void PassToThisProcess() const;

  /// Lets the next caller go ahead. Call it once the command has started.
  void LeaveQueue() { ticket_.reset(); }

  /// Frees the GPUs. Call it once the command has been reaped.
  void Release() { hold_.reset(); }

  /// The UUIDs of the GPUs and partitions, in the order in which the command sees them.
  const std::vector<std::string>& Uuids() const { return uuids_; }
  /// Text such as "GPU 0, GPU 1".
  const std::string& Names() const { return names_; }

 private:
  /// Returns false if another caller has just taken one of the devices.
  Result<bool> Hold(const Node& node, const std::vector<DeviceRef>& devices);

  std::optional<QueueTicket> ticket_;
  std::optional<GpuHold> hold_;
  std::vector<VariableChange> variables_;
  std::vector<std::string> uuids_;
  std::string names_;
};

}  // namespace gpuward::cli
