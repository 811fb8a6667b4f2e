// Holds GPUs to the config's settings, and gives back the compute mode that a batch job has
// borrowed.
//
// A setting is applied at the start, when the config changes it, and after a reset or a reload of
// the driver. In between, a difference is only reported: somebody has made it on purpose. One that
// a command has made also outlasts a restart of the agent.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/control/compute_mode_overrides.h"
#include "agent/control/override_file.h"
#include "base/system/worker.h"
#include "config/config.h"
#include "config/device_filter.h"
#include "control/plan.h"

namespace gpuward::agent {

class SettingsReconciler {
 public:
  /// Loans are kept in `loans_file`, which should go at a reboot as the modes do. The receipt of
  /// what is submitted has to come to `OnReceipt`, and to the callback after that.
  using Submit = std::function<void(Command, std::function<void(const Receipt&)>)>;
  SettingsReconciler(std::string loans_file, std::string override_file, const std::string& boot_id,
                     Submit submit);
  ~SettingsReconciler();

  void Configure(std::vector<config::DesiredSetting> desires) { desires_ = std::move(desires); }

  /// Adds a warning to each GPU that is not as it should be. `pins` has the settings' indices.
  void Annotate(Node& node, const config::DeviceFilter& pins);

  /// Submits what is due and can be done now. The node has its claims. No mode is given back while
  /// `others_wait`, since one of those commands may be the next job's loan.
  void Act(const Node& node, bool others_wait);

  /// Of any command.
  void OnReceipt(const Receipt& receipt);

 private:
  struct Setting {
    Instruction instruction;
    bool doubted = false;  // What is read seldom may still be from before a reset.
    bool due = true;
    bool applied = false;
    std::string why = {};  // It could not be applied.
  };

  struct Standing {
    std::map<Action, Setting> settings;
    Vendor vendor = {};
    bool was_gone = false;
    double energy = 0;
    bool busy = false;                        // One command at a time.
    std::chrono::nanoseconds current_from{};  // Earlier readings do not show the last change.
    std::chrono::nanoseconds retry_at{};
    int failures = 0;  // In a row.
  };

  void WarnOfUnmatched(Node& node, const config::DeviceFilter& pins) const;
  void Update(const Gpu& gpu, const config::DeviceFilter& pins, Standing& standing) const;
  std::vector<std::string> Differences(const Gpu& gpu, const Standing& standing) const;
  bool IsOverridden(const Gpu& gpu, const Instruction& configured) const;
  /// Also forgets an override that no longer holds.
  bool NeedsApplying(const Gpu& gpu, const Setting& setting);
  void NoteOverride(const Command& command, const Change& change, const Standing& standing);
  void ApplyDue(const Gpu& gpu, Standing& standing);
  void OnAttach(const Command& command);
  /// Makes the GPU's settings due, overridden or not.
  void ApplyAgain(const std::string& uuid, Standing& standing, std::optional<Action> except);
  void TakeBack(const Gpu& gpu);
  /// `then` is also told whether that settles it, or it is to be tried again.
  void Send(const Gpu& gpu, Command command, std::function<void(const Receipt&, bool)> then);
  void StoreLoans();

  std::string loans_file_;
  Submit submit_;
  std::vector<config::DesiredSetting> desires_;
  std::map<std::string, Standing> standings_;  // By UUID.
  ComputeModeOverrides loans_;
  OverrideFile overrides_;
  Worker disk_;
};

}  // namespace gpuward::agent
