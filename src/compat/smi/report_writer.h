// Walks the table of a GPU's fields for the text and the XML of `nvidia-smi -q`.
#pragma once

#include <span>
#include <string>

#include "compat/smi/field.h"

namespace gpuward::compat::smi {

/// Decides which fields a report has and what they show. A subclass writes them in its own syntax.
class ReportWriter {
 public:
  virtual ~ReportWriter() = default;

 protected:
  /// Writes those of `fields` that the node's driver and the subject's kind of GPU have.
  void WriteFields(std::span<const Field> fields, const Subject& subject);

 private:
  /// Returns false if this report leaves out the field and its children.
  virtual bool Includes(const Field& field) const = 0;
  /// `text` is printable and ends in its unit.
  virtual void WriteValue(const Field& field, std::string_view text) = 0;
  virtual void Open(const Field& heading) = 0;
  virtual void Close(const Field& heading) = 0;
  virtual void WriteEmptyList(const Field& heading) = 0;

  void WriteField(const Field& field, std::span<const Field> children, const Subject& subject);
  void WriteList(const Field& heading, std::span<const Field> children, const SubjectList& list);
  void WriteSamples(const Field& heading, const ShownValue& value);
};

}  // namespace gpuward::compat::smi
