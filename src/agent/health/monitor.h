// Remembers each GPU's health over time. A "held" finding is one that stays on the GPU after its
// cause has gone. A temporary finding stays for a while after its last occurrence. A fatal finding
// stays until a reset or a reboot, or until an operator clears it. Each change of a finding becomes
// an event. The monitor does no I/O, reads no clock, and is used by one thread.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/health/kernel_log/error_reports.h"
#include "agent/health/link_checks.h"
#include "agent/health/node/node_monitor.h"
#include "agent/health/reading_checks.h"
#include "control/command.h"
#include "model/diagnostic.h"
#include "model/node.h"

namespace gpuward::agent {

class HealthMonitor {
 public:
  /// How many of the cards that have left the node keep their records.
  static constexpr std::size_t kMaxRemovedGpus = 256;

  /// `in_history` has the UUIDs of all cards that the stored history names.
  HealthMonitor(NodeHealthRecord stored, const std::string& boot_id,
                std::vector<std::string> in_history);

  void Configure(config::HealthPolicy policy) { policy_ = std::move(policy); }

  /// The drivers' errors that are added here take effect in the next `Annotate`.
  ErrorReports& Reports() { return reports_; }

  // These two take effect in the next `Annotate`, and `how` becomes the detail of the events.
  // `Clear` drops a GPU's held findings, and `Forget` also stops expecting the GPU.
  void Clear(const std::string& uuid, const std::string& how);
  void Forget(const std::string& uuid, const std::string& how);

  // These two are for the findings of the node itself, as `NodeMonitor` describes them.
  void ClearNode(const std::string& how);
  void AcceptPorts(const std::string& how);
  NodeMonitor& NodeItself() { return node_monitor_; }

  const LinkChecks& Links() const { return link_checks_; }
  /// Applies `LinkChecks::Accept` to the GPU with this UUID.
  bool AcceptLinks(const std::string& uuid, bool despite_peers, const std::string& how);

  /// Whether the GPU has just started, and lacks links that it has had.
  bool AwaitsLinks(const Node& node, const Gpu& gpu) const;

  /// Sets the findings by which repairs keep GPUs out of service in the next `Annotate`.
  void SetRepairFindings(std::map<std::string, HealthReason> by_uuid) {
    repair_findings_ = std::move(by_uuid);
  }
  /// Returns the UUIDs of the GPUs that had such a finding in the last round.
  std::vector<std::string> GpusWithdrawnByRepairs() const;

  /// Marks the kernel log's record with this number as read. Returns false if that record, or a
  /// later one, had been read before.
  bool AdvanceKernelSequence(std::uint64_t sequence);

  /// Adds the held findings and the Xid counts to each GPU, and sets its allocation state. Returns
  /// the events, which have no IDs yet.
  std::vector<Event> Annotate(Node& node);

  /// Applies `UpdateDiagFindings` to the run's GPUs. Returns whether any record has changed, which
  /// takes effect in the next `Annotate`.
  bool OnDiagReport(const DiagReport& before, const DiagReport& after, const Node& node);
  bool WasTested(const Gpu& gpu) const;

  /// Puts a repeat offender, or a GPU that has failed a diagnostic test, back in service. `Clear`
  /// does not, because a reset calls it too.
  void ClearLastingFindings(const std::string& uuid);
  /// Replaces what the fleet's server has said about a card's faults on other nodes, and in the
  /// times of this node's earlier databases. It takes effect in the next `Annotate`.
  void SetFaultsElsewhere(const std::string& uuid, CardFaults faults);
  const std::map<std::string, CardFaults>& FaultsElsewhere() const { return faults_elsewhere_; }
  /// Stores the settings that a command has made, so that they earn no notice of a difference.
  void OnReceipt(const Receipt& receipt);
  void SetAcceptedAddresses(const std::vector<std::string>& addresses);

  /// Returns the GPUs that the node should have.
  std::vector<Gpu> ExpectedGpus() const;

  /// Returns the cards that history can name but `node` does not list, with their last known serial
  /// numbers. A card whose record is no longer kept has only its UUID.
  std::vector<Gpu> AbsentGpus(const Node& node) const;

  const NodeHealthRecord& Record() const { return record_; }
  /// Returns whether `Record` has changed since the last call, and so must be saved.
  bool TakeChange() { return std::exchange(changed_, false); }

 private:
  void AnnotateGpu(const ErrorReports::Round& round, Gpu& gpu);
  GpuHealthRecord& RecordOf(const Gpu& gpu);
  /// Remembers the GPU's serial number, and fills it in while the GPU cannot be read.
  void KeepSerial(Gpu& gpu, GpuHealthRecord& record);
  void NoteRemoved(const GpuHealthRecord& record);
  /// Clears the GPU's findings if it has just been reset. Returns a time since boot before which
  /// its errors are known to predate a reset, or 0.
  std::chrono::nanoseconds DetectReset(const Gpu& gpu, GpuHealthRecord& record);
  /// While the GPU cannot be read, a finding that has gone stays raised, and has no event yet.
  void AddChangeEvents(const Node& node, Gpu& gpu, GpuHealthRecord& record,
                       std::vector<Event>& events);

  NodeHealthRecord record_;
  std::vector<std::string> in_history_;
  config::HealthPolicy policy_;
  std::map<std::string, ReadingChecks> checks_;
  NodeMonitor node_monitor_;
  LinkChecks link_checks_;
  ErrorReports reports_;
  std::map<std::string, std::string> how_cleared_;       // The key is the GPU's UUID.
  std::map<std::string, CardFaults> faults_elsewhere_;   // The key is the GPU's UUID.
  std::map<std::string, HealthReason> repair_findings_;  // The key is the GPU's UUID.
  // Why each finding that still awaits its `kCleared` event has ended, by UUID and then by code.
  std::map<std::string, std::map<std::string, std::string>> how_ended_;
  std::vector<std::string> forgotten_;
  WallTime annotated_at_;
  std::optional<std::chrono::nanoseconds> first_round_at_;
  bool changed_ = false;
};

}  // namespace gpuward::agent
