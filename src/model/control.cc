#include "model/control.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

namespace gpuward {

bool Command::Has(Action action) const {
  return std::ranges::count(orders, action, &Order::action) > 0;
}

void Receipt::Refuse(Objection why) {
  fate = why.code == Denial::kExpired ? Fate::kExpired : Fate::kRefused;
  objection = std::move(why);
  changes.clear();
}

bool Receipt::IsProvisional() const {
  return fate == Fate::kUnknown && objection.code == Denial::kExpired;
}

void Receipt::Conclude() {
  const auto first = [&](Fate wanted) {
    const auto found = std::ranges::find(changes, wanted, &Change::fate);
    return found == changes.end() ? nullptr : &*found;
  };
  const auto blame = [&](Denial code, const Change& change) {
    objection = {code, fmt::format("{} of {}: {}", Word(change.action), Designation(change),
                                   change.message)};
  };
  objection = {};
  fate = Fate::kUnchanged;
  for (const Fate stronger : {Fate::kPlanned, Fate::kDone, Fate::kPending}) {
    if (first(stronger)) fate = stronger;
  }
  if (const Change* open = first(Fate::kUnknown)) {
    fate = Fate::kUnknown;
    blame(Denial::kTimedOut, *open);
  } else if (const Change* failed = first(Fate::kFailed)) {
    fate = fate == Fate::kUnchanged ? Fate::kFailed : Fate::kPartial;
    blame(Denial::kFailed, *failed);
  }
}

Receipt AnswerToRepeat(const Receipt& earlier, const Command& command) {
  const auto gist = [](const Command& c) { return std::tie(c.gpus, c.orders, c.force, c.dry_run); };
  if (gist(earlier.command) == gist(command)) return earlier;
  Receipt receipt{.node = earlier.node, .command = command, .simulated = earlier.simulated};
  receipt.Refuse({Denial::kIdTaken, "another command has had this id", "give each its own"});
  return receipt;
}

std::string WattsValue(double watts) { return fmt::format("{:.0f}W", watts); }

std::string ClocksValue(double low_megahertz, double high_megahertz) {
  return low_megahertz == high_megahertz
             ? fmt::format("{:.0f}MHz", high_megahertz)
             : fmt::format("{:.0f}-{:.0f}MHz", low_megahertz, high_megahertz);
}

std::string EccCountsValue(double corrected, double uncorrected) {
  return fmt::format("{:.0f} corrected, {:.0f} uncorrected", corrected, uncorrected);
}

std::string Summarise(const std::vector<Order>& orders) {
  std::string text;
  for (const Order& order : orders) {
    text += fmt::format("{}{}{}{}", text.empty() ? "" : " ", Word(order.action),
                        order.value.empty() ? "" : "=", order.value);
  }
  return text;
}

std::string Designation(const Change& change) {
  if (change.index) return fmt::format("GPU {}", *change.index);
  return change.uuid.empty() ? "the node" : change.uuid;
}

}  // namespace gpuward
