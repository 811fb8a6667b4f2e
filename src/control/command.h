// A request to change GPUs, and the record of what became of it. Stored records hold the numbers of
// these enums: append only.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "control/action.h"
#include "model/gpu.h"

namespace gpuward {

/// The value of a power limit or of the clocks that gives them back to the driver.
inline constexpr std::string_view kDefaultValue = "default";

struct Instruction {
  Action action = Action::kPersistence;
  std::string value = {};
  // Once it has been checked: the watts, or the two ends in megahertz. Otherwise 0.
  double low = 0;
  double high = 0;

  bool operator==(const Instruction&) const = default;
};

struct Command {
  bool Has(Action action) const;

  std::string id = {};
  WallTime time = {};
  std::string who = {};   ///< "user:ada", "token:ops", "config" or "job:42".
  std::string from = {};  ///< The caller's address, if it came through the server.
  std::string gpus = {};  ///< Selectors.
  std::vector<Instruction> instructions = {};
  bool force = false;
  bool dry_run = false;
  std::chrono::nanoseconds
      timeout{};         ///< 0 until the agent or the server has put in the usual one.
  std::string job = {};  ///< A batch job that is starting, and so is not in the way.

  bool operator==(const Command&) const = default;
};

enum class Outcome : std::uint8_t {
  kUnknown,  ///< It may have acted, or may yet.
  kDone,
  kUnchanged,
  kPending,  ///< It takes effect at the next reset.
  kPlanned,
  kRefused,
  kExpired,
  kFailed,
  kPartial,
};
constexpr auto WordsOf(Outcome) {
  return Words("unknown", "done", "unchanged", "pending", "planned", "refused", "expired", "failed",
               "partial");
}

struct MigProfile {
  std::string name;
  int slices = 0;
  double memory_bytes = 0;
  int multiprocessors = 0;
  int most = 0;
  int free = 0;

  bool operator==(const MigProfile&) const = default;
};

/// One order on one GPU. A value is empty where it is not known.
struct Change {
  std::optional<int> index = {};
  std::string uuid = {};  ///< Empty for what is done to the whole node.
  Action action = Action::kPersistence;
  std::string before = {};
  std::string wanted = {};
  std::string after = {};
  Outcome outcome = Outcome::kPlanned;
  std::string message = {};
  std::vector<MigProfile> profiles = {};

  bool operator==(const Change&) const = default;
};

struct Receipt {
  /// Nothing was done, for this reason.
  void Reject(Error why);
  /// Sets the fate and the objection from those of the changes.
  void Conclude();
  /// Whether it is from a node that could not use its journal, and may know more later.
  bool IsProvisional() const;

  std::string node = {};
  Command command = {};
  Outcome outcome = Outcome::kUnknown;
  std::optional<Error> error = {};
  std::vector<Change> changes = {};
  bool simulated = false;

  bool operator==(const Receipt&) const = default;
};

/// For a command whose ID has been seen: the earlier receipt, or a refusal if it is another
/// command.
Receipt AnswerToRepeat(const Receipt& earlier, const Command& command);

/// What a driver says of one thing that can be changed.
struct SettingState {
  std::optional<Error> obstacle = {};
  std::string value = {};    ///< Empty if the driver does not show it.
  std::string pending = {};  ///< What a reset will make it, if that is something else.
  std::string usual = {};    ///< What `kDefaultValue` stands for.
  double least = 0;
  double most = 0;  ///< 0 if no range is known.
  std::vector<MigProfile> profiles = {};
  std::optional<int> processes = {};  ///< On the GPU at this moment, if that is cheap to tell.
  std::vector<std::string> companions =
      {};  ///< The PCI addresses of others that it is done to too.
};

// Values in the one spelling in which they are compared.
std::string WattsValue(double watts);
std::string ClocksValue(double low_megahertz, double high_megahertz);
constexpr std::string_view SwitchValue(bool on) { return on ? "on" : "off"; }
std::string EccCountsValue(double corrected, double uncorrected);

/// "power_limit=300W ecc=on".
std::string Summarise(const std::vector<Instruction>& instructions);

/// "GPU 2", its UUID, or "the node".
std::string DisplayName(const Change& change);

}  // namespace gpuward
