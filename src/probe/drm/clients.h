// One GPU's processes, and how busy they keep it, from fdinfo. For use on that GPU's thread.
#pragma once

#include <chrono>
#include <expected>
#include <map>
#include <string>
#include <vector>

#include "model/gpu.h"
#include "probe/drm/card.h"
#include "probe/drm/client_list.h"
#include "probe/drm/fdinfo.h"
#include "probe/drm/holders.h"

namespace gpuward::probe::drm {

/// The render minors of a GPU's partitions, each with the partition's UUID.
using PartitionNodes = std::map<int, std::string>;

/// From 0 to 1, by the driver's name for a kind of engine.
using EngineUse = std::map<std::string, double>;

struct ClientUse {
  std::vector<Process> processes = {};
  std::expected<EngineUse, Missing> engines = std::unexpected(Missing::kDisabled);
  Sight sight = Sight::kAll;
  bool stirred = false;  ///< A client has come, or has done work, since the last time.
};

class Clients {
 public:
  Clients(Card card, const std::string& sysroot, Holders& holders)
      : card_(std::move(card)), holders_(holders), list_(sysroot, holders.ProcRoot()) {}

  /// A client counts once, for the first process that has it, however many descriptors and
  /// processes share it. Without `figures` no fdinfo is read: on xe that would wake the GPU.
  ClientUse Read(const PartitionNodes& partitions, bool figures, std::chrono::nanoseconds now);

 private:
  using Duration = std::chrono::nanoseconds;
  using Place = std::pair<int, int>;  // A PID and a descriptor.

  /// What a descriptor was when it was last read.
  struct Known {
    Duration read_at{};
    std::optional<std::uint64_t> client = {};
    bool listed = true;
  };
  struct Earlier {
    Duration read_at;
    std::map<std::string, EngineTime> engines;
  };
  struct Pass;

  Sighting Find(const PartitionNodes& partitions, Duration now);
  /// None if the descriptor has closed.
  std::optional<Known> Account(const Descriptor& descriptor, Pass& pass);
  /// Likewise. Empty if it may not or cannot be read.
  std::optional<std::string> ReadFdinfo(const Descriptor& descriptor, Pass& pass) const;
  void Measure(const Client& client, Process& process, Pass& pass) const;
  std::expected<EngineUse, Missing> Conclude(const Pass& pass, Sight sight);

  Card card_;
  Holders& holders_;
  ClientList list_;
  std::optional<Sighting> listed_;
  Duration next_list_{};
  std::map<Place, Known> known_;
  std::map<std::uint64_t, Earlier> earlier_;  // By client.
  EngineUse at_rest_;                         // 0 for each kind that any client has named.
};

}  // namespace gpuward::probe::drm
