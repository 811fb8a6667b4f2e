#include <fmt/core.h>

#include "compat/smi/cell_text.h"
#include "compat/smi/fields.h"
#include "compat/smi/report.h"
#include "compat/smi/report_writer.h"
#include "library/list_parsing.h"

namespace gpuward::compat::smi {
namespace {

/// Appends `Printable` text, which is valid UTF-8 and has no control characters.
void AppendEscaped(std::string& xml, std::string_view text) {
  using library::ConsumePrefix;
  while (!text.empty()) {
    // XML does not allow U+FFFE and U+FFFF at all.
    if (ConsumePrefix(text, "\xEF\xBF\xBE") || ConsumePrefix(text, "\xEF\xBF\xBF")) {
      xml += "\uFFFD";
    } else if (ConsumePrefix(text, "&")) {
      xml += "&amp;";
    } else if (ConsumePrefix(text, "<")) {
      xml += "&lt;";
    } else if (ConsumePrefix(text, ">")) {
      xml += "&gt;";
    } else {
      xml += text.front();
      text.remove_prefix(1);
    }
  }
}

/// Declares each element that `body` has.
std::string Declarations(std::string_view body) {
  std::string declarations;
  for (std::size_t at = body.find("</"); at != std::string_view::npos; at = body.find("</")) {
    body.remove_prefix(at + 2);
    const std::string line = fmt::format("<!ELEMENT {} ANY>\n", library::ConsumeUntil(body, '>'));
    if (!declarations.contains(line)) declarations += line;
  }
  return declarations + "<!ATTLIST gpu id CDATA #REQUIRED>\n";
}

/// Programs such as Telegraf choose their parser by this number.
int SchemaVersion(DriverRelease release) {
  if (release.branch >= 580) return 13;
  return release.branch >= 525 ? 12 : 11;
}

class XmlWriter final : public ReportWriter {
 public:
  explicit XmlWriter(const DeviceListing& listing) : node_(listing) {}

  std::string Write(std::span<const ListingEntry> shown, bool embed_dtd) && {
    constexpr std::size_t kUsualBytesPerGpu = 32 << 10;
    xml_.reserve((shown.size() + 1) * kUsualBytesPerGpu);
    xml_ = "<nvidia_smi_log>\n";
    const std::string driver = node_.Version("driver_version");
    const std::string cuda = node_.Version("cuda_version");
    WriteElement("timestamp", FormatNow(kReportTime));
    WriteElement("driver_version", driver);
    WriteElement("cuda_version", cuda);
    if (node_.release.branch >= 610) {
      WriteElement("kmd_version", driver);
      WriteElement("cuda_umd_version", cuda);
    }
    WriteElement("attached_gpus", std::to_string(node_.listing.Entries().size()));
    indent_ = 2;
    for (const ListingEntry& entry : shown) {
      xml_ += fmt::format("\t<gpu id=\"{}\">\n", BusId(*entry.device).value_or("N/A"));
      WriteFields(GpuFields(), {node_, entry});
      xml_ += "\t</gpu>\n\n";
    }
    xml_ += "</nvidia_smi_log>\n";
    const std::string type =
        embed_dtd ? fmt::format("[\n{}]", Declarations(xml_))
                  : fmt::format("SYSTEM \"nvsmi_device_v{}.dtd\"", SchemaVersion(node_.release));
    xml_.insert(0, fmt::format("<?xml version=\"1.0\" ?>\n<!DOCTYPE nvidia_smi_log {}>\n", type));
    return std::move(xml_);
  }

 private:
  void WriteElement(std::string_view tag, std::string_view text) {
    xml_.append(indent_, '\t').append("<").append(tag) += '>';
    AppendEscaped(xml_, text);
    xml_.append("</").append(tag) += ">\n";
  }

  void WriteTag(std::string_view opening, const Field& heading) {
    xml_.append(indent_, '\t').append(opening).append(NameIn(node_.release, heading.tag)) += ">\n";
  }

  bool Includes(const Field& field) const override {
    return field.depth > 0 || field.tag != nullptr;
  }

  void WriteValue(const Field& field, std::string_view text) override {
    if (!field.format.prefix_in_xml) library::ConsumePrefix(text, "0x");
    if (field.tag) WriteElement(NameIn(node_.release, field.tag), text);
  }

  void Open(const Field& heading) override {
    if (heading.tag == nullptr) return;
    WriteTag("<", heading);
    ++indent_;
  }

  void Close(const Field& heading) override {
    if (heading.tag == nullptr) return;
    --indent_;
    WriteTag("</", heading);
  }

  void WriteEmptyList(const Field& heading) override {
    if (heading.tag == nullptr) return;
    Open(heading);
    if (heading.tag == std::string_view("mig_devices")) xml_.append(indent_, '\t') += "None\n";
    Close(heading);
  }

  NodeContext node_;
  std::size_t indent_ = 1;
  std::string xml_;
};

}  // namespace

std::string XmlReport(const DeviceListing& listing, std::span<const ListingEntry> shown,
                      bool embed_dtd) {
  return XmlWriter(listing).Write(shown, embed_dtd);
}

}  // namespace gpuward::compat::smi
