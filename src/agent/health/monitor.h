// Gives health its memory. A passing fault stays for a while, a fatal one until a reset, a reboot
// or an operator's word, and each change is an event. It does no I/O and reads no clock.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/health/symptoms.h"
#include "agent/health/xid_merger.h"
#include "model/node.h"
#include "model/xid.h"

namespace gpuward::agent {

class HealthMonitor {
 public:
  /// Of one code on one GPU. Further ones are only counted.
  static constexpr std::size_t kMaxXidEventsInMinute = 10;

  static constexpr std::size_t kMaxRemovedGpus = 256;

  /// `in_history` are the UUIDs of all the cards that history names.
  HealthMonitor(HealthRecord stored, const std::string& boot_id,
                std::vector<std::string> in_history);

  void Configure(config::HealthPolicy policy) { policy_ = std::move(policy); }

  // These take effect in the next `Judge`. `how` is said in the events.
  void OnXid(Xid xid, int source);
  void Clear(const std::string& uuid, const std::string& how);
  void Forget(const std::string& uuid, const std::string& how);

  /// Whether the kernel's record with this number is yet to be taken. It then counts as taken.
  bool TakeSequence(std::uint64_t sequence);

  /// Adds to what the drivers say of each GPU, and gives the events, which have no IDs yet.
  std::vector<Event> Judge(Node& node);

  /// The GPUs that the node should have.
  std::vector<Gpu> Inventory() const;

  /// The cards that history can name and `node` does not list, with their last known serials. Of
  /// one that left before the agent kept such records, only the UUID is known.
  std::vector<Gpu> AbsentGpus(const Node& node) const;

  const HealthRecord& Record() const { return record_; }
  /// Whether the record has to be stored again, since this was last called.
  bool TakeChange() { return std::exchange(changed_, false); }

 private:
  GpuRecord& RecordOf(const Gpu& gpu);
  /// Remembers the serial, and gives it to a GPU that can no longer be asked.
  void KeepSerial(Gpu& gpu, GpuRecord& record);
  void NoteRemoved(const GpuRecord& record);
  /// Gives a time since boot by which the GPU had had its last reset, or 0.
  std::chrono::nanoseconds NoticeReset(const Gpu& gpu, GpuRecord& record);
  void TakeXids(const Node& node, const Gpu& gpu, std::chrono::nanoseconds reset_by,
                GpuRecord& record, std::vector<Event>& events);
  void Announce(const Node& node, Gpu& gpu, GpuRecord& record, std::vector<Event>& events);

  HealthRecord record_;
  std::vector<std::string> in_history_;
  config::HealthPolicy policy_;
  std::map<std::string, Symptoms> symptoms_;
  std::vector<std::pair<Xid, int>> reported_;  // With their sources.
  XidMerger merger_;
  std::map<std::string, std::string> how_cleared_;  // By UUID.
  std::vector<std::string> forgotten_;
  std::optional<std::chrono::nanoseconds> first_judged_at_;
  bool changed_ = false;
};

}  // namespace gpuward::agent
