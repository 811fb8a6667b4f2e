#include "compat/smi/report_writer.h"

namespace gpuward::compat::smi {
namespace {

bool IsListed(const Field& field, const Subject& subject) {
  const DriverRelease release = subject.node->release;
  return release >= field.since && release.branch < field.until &&
         IsOfKind(subject, field.listed_for);
}

}  // namespace

void ReportWriter::WriteFields(std::span<const Field> fields, const Subject& subject) {
  for (auto next = fields.begin(); next != fields.end();) {
    const Field& field = *next++;
    const auto first_child = next;
    while (next != fields.end() && next->depth > field.depth) ++next;
    const bool only_for_queries =
        field.depth == 0 && field.label == nullptr && field.tag == nullptr;
    if (!only_for_queries && Includes(field) && IsListed(field, subject))
      WriteField(field, {first_child, next}, subject);
  }
}

void ReportWriter::WriteField(const Field& field, std::span<const Field> children,
                              const Subject& subject) {
  if (const auto* each = std::get_if<ForEachItem>(&field.source)) {
    WriteList(field, children, each->list(subject));
    return;
  }
  ShownValue value = IsOfKind(subject, field.available_for)
                         ? Show(field, subject)
                         : ShownValue{std::string(kNotAvailable), true};
  if (!value.absent) value.text += field.format.suffix;
  if (std::holds_alternative<SampleSummary>(field.source)) {
    WriteSamples(field, value);
  } else if (children.empty() || value.text == kNotAvailable) {
    WriteValue(field, value.text);
  } else {
    Open(field);
    WriteFields(children, subject);
    Close(field);
  }
}

void ReportWriter::WriteList(const Field& heading, std::span<const Field> children,
                             const SubjectList& list) {
  if (!list.items.empty()) {
    Open(heading);
    for (const Subject& item : list.items) WriteFields(children, item);
    Close(heading);
  } else if (list.absent.empty()) {
    WriteEmptyList(heading);
  } else {
    // A list that is not known must not look empty, so the heading shows the reason.
    WriteValue(heading, list.absent);
  }
}

/// The snapshot has only the latest value, so that is the one sample.
void ReportWriter::WriteSamples(const Field& heading, const ShownValue& value) {
  Open(heading);
  WriteValue({1, "Duration", nullptr}, value.absent ? value.text : "0.00 sec");
  WriteValue({1, "Number of Samples", nullptr}, value.absent ? value.text : "1");
  for (const char* label : {"Max", "Min", "Avg"}) WriteValue({1, label, nullptr}, value.text);
  Close(heading);
}

}  // namespace gpuward::compat::smi
