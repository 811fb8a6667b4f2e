// One card's life across all of the nodes that it has been in, as `gpuward card` shows it. It names
// no user, process, job or token. These are plain values.
#pragma once

#include "model/card.h"
#include "model/diagnostic.h"

namespace gpuward {

/// A period that a card has spent in one slot, however often its node was restarted meanwhile.
struct CardPlace {
  std::string node = {};
  std::string pci_address = {};
  // These two are empty if the node knows the card, but has no record of when it was there.
  std::optional<WallTime> first_seen = {};
  std::optional<WallTime> last_seen = {};
  std::string driver_version = {};  ///< The last version that the node has used with the card.
  bool is_current = false;          ///< The node is connected, and has the card now.
};

struct CardFatalFault {
  std::string node = {};
  FatalFault fault = {};
  bool counts = false;  ///< It counts towards making the card a repeat offender.
};

/// An event that points to the card's hardware.
struct CardEvent {
  std::string node = {};
  WallTime time = {};
  std::string code = {};
  Health severity = Health::kOk;
  std::string message = {};
  std::string kernel_line = {};  ///< It is empty if the kernel log did not report the event.
};

/// In each list of a life, the oldest item comes first.
struct CardLife {
  Vendor vendor = {};
  Identity identity = {};
  std::string serial = {};
  std::vector<Attribute> attributes = {};
  bool simulated = false;
  bool is_repeat_offender = false;
  std::optional<WallTime> new_start_at = {};
  std::vector<CardPlace> places = {};
  std::vector<CardFatalFault> fatal_faults = {};
  std::vector<CardEvent> events = {};
  bool has_more_events = false;  ///< Older events are left out.
  std::vector<WearReading> wear = {};
  std::vector<DiagReport> tests = {};  ///< Each report has only this card and its partitions.
};

}  // namespace gpuward
