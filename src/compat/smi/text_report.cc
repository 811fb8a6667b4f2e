#include <algorithm>

#include <fmt/core.h>

#include "compat/smi/cell_text.h"
#include "compat/smi/fields.h"
#include "compat/smi/report.h"
#include "compat/smi/report_writer.h"

namespace gpuward::compat::smi {
namespace {

/// The label that a field had in releases before `until`. A heading that had none was left out.
struct FormerLabel {
  int until;
  std::string_view label;
  const char* former;
};

constexpr auto kFormerLabels = std::to_array<FormerLabel>({
    {525, "ECC Mode", "Ecc Mode"},
    {535, "Clocks Event Reasons", "Clocks Throttle Reasons"},
    {565, "GPU", "Gpu"},
    {580, "Shared FB Memory Usage", "FB Memory Usage"},
    {580, "Shared BAR1 Memory", "BAR1 Memory"},
    {610, "GPU Current T.Limit Temp", "GPU T.Limit Temp"},
    {610, "GPU Target Temperature Specification", "GPU Target Temperature"},
    {610, "GPU Ceiling Power Limit", nullptr},
});

class TextWriter final : public ReportWriter {
 public:
  TextWriter(const DeviceListing& listing, std::span<const Section> sections)
      : node_(listing), sections_(sections), colon_(ColonColumn(true)) {}

  std::string Write(std::span<const ListingEntry> shown) && {
    text_ = "\n==============NVSMI LOG==============\n\n";
    WriteLine("Timestamp", FormatNow(kReportTime));
    WriteVersions();
    text_ += '\n';
    WriteLine("Attached GPUs", std::to_string(node_.listing.Entries().size()));
    indent_ = kIndent;
    for (const ListingEntry& entry : shown) {
      text_ += fmt::format("GPU {}\n", BusId(*entry.device).value_or("N/A"));
      WriteFields(GpuFields(), {node_, entry});
      text_ += '\n';
    }
    return std::move(text_);
  }

 private:
  static constexpr std::size_t kIndent = 4;

  /// Newer releases have moved the colons to the right, except those of the processes.
  std::size_t ColonColumn(bool moved) const {
    if (moved && node_.release >= DriverRelease{580, 178}) return 55;
    return node_.release.branch >= 450 ? 42 : 36;
  }

  void WriteVersions() {
    const std::string driver = node_.Version("driver_version");
    const std::string cuda = node_.Version("cuda_version");
    const bool renamed = node_.release.branch >= 610;
    const auto write_old = [&](const char* label, const std::string& version, const char* name) {
      WriteLine(label,
                renamed
                    ? fmt::format("{} [Deprecated; will be removed in CUDA 14.0. Use {} instead]",
                                  version, name)
                    : version);
    };
    write_old("Driver Version", driver, "KMD Version");
    write_old("CUDA Version", cuda, "CUDA UMD Version");
    if (!renamed) return;
    WriteLine("KMD Version", driver);
    WriteLine("CUDA UMD Version", cuda);
  }

  const char* LabelOf(const Field& field) const {
    if (field.label == nullptr) return nullptr;
    const std::string_view label = field.label;
    const auto* found = std::ranges::find(kFormerLabels, label, &FormerLabel::label);
    return found != kFormerLabels.end() && node_.release.branch < found->until ? found->former
                                                                               : field.label;
  }

  void WriteLine(std::string_view label, std::string_view value) {
    const std::size_t width = indent_ + label.size();
    text_.append(indent_, ' ').append(label).append(std::max(colon_, width + 1) - width, ' ');
    text_.append(": ").append(value) += '\n';
  }

  bool Includes(const Field& field) const override {
    if (sections_.empty()) return !field.on_request;
    return field.depth > 0 || std::ranges::count(sections_, field.section) > 0;
  }

  void WriteValue(const Field& field, std::string_view text) override {
    if (const char* label = LabelOf(field)) WriteLine(label, text);
  }

  void Open(const Field& heading) override {
    if (heading.section == Section::kPids) colon_ = ColonColumn(false);
    if (const char* label = LabelOf(heading)) {
      text_.append(indent_, ' ').append(label) += '\n';
      indent_ += kIndent;
    }
  }

  void Close(const Field& heading) override {
    if (heading.section == Section::kPids) colon_ = ColonColumn(true);
    if (LabelOf(heading)) indent_ -= kIndent;
  }

  void WriteEmptyList(const Field& heading) override { WriteValue(heading, "None"); }

  NodeContext node_;
  std::span<const Section> sections_;
  std::size_t colon_;
  std::size_t indent_ = 0;
  std::string text_;
};

}  // namespace

std::string TextReport(const DeviceListing& listing, std::span<const ListingEntry> shown,
                       std::span<const Section> sections) {
  return TextWriter(listing, sections).Write(shown);
}

}  // namespace gpuward::compat::smi
