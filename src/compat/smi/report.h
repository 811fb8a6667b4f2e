// Writes the report of `nvidia-smi -q`, as text or as XML. These functions keep no state.
#pragma once

#include <span>
#include <string>

#include "compat/smi/field.h"

namespace gpuward::compat::smi {

/// `shown` holds the devices of `listing` that the user selected. If `sections` is not empty, the
/// report has only those sections.
std::string TextReport(const DeviceListing& listing, std::span<const ListingEntry> shown,
                       std::span<const Section> sections);

/// With `embed_dtd`, the document declares its elements itself, and names no file that does so.
std::string XmlReport(const DeviceListing& listing, std::span<const ListingEntry> shown,
                      bool embed_dtd);

/// A document that has no GPU. A collector that reads a loop, such as Netdata, keeps charting the
/// last document that it got, so silence would make old values pass as new ones.
inline constexpr std::string_view kEmptyXmlReport =
    "<?xml version=\"1.0\" ?>\n<nvidia_smi_log>\n</nvidia_smi_log>\n";

}  // namespace gpuward::compat::smi
