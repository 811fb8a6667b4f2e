// Renders a card's life for people to read.
#pragma once

#include <string>

#include "cli/render/terminal.h"
#include "model/card_life.h"

namespace gpuward::cli {

/// Returns the card's identity, places, faults, wear and tests, with only the latest events.
std::string CardText(const CardLife& life, const Terminal& terminal);

/// Returns the plain text for a vendor. It adds all events with the kernel's lines, and every
/// result of the last test and of the last failed test. Its times are in UTC.
std::string CardBundle(const CardLife& life, WallTime now);

}  // namespace gpuward::cli
