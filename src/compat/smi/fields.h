// The tables of nvidia-smi's fields. They never change, so any thread may read them.
#pragma once

#include <span>

#include "compat/smi/field.h"

namespace gpuward::compat::smi {

/// Returns a GPU's fields, in the order of the report. The report of `-q`, its XML and
/// `--query-gpu` are all made from this table.
std::span<const Field> GpuFields();

/// What one of the `--query-*` flags prints.
struct QueryKind {
  std::string_view name;  ///< What follows "--query-".
  /// Gives the subjects of a GPU's rows. It is null if the GPU itself is the subject.
  SubjectList (*rows)(const Subject&);
  std::span<const Field> shared_fields;
  std::span<const Field> own_fields;
};

/// Returns null if there is no such query.
const QueryKind* FindQuery(std::string_view name);

}  // namespace gpuward::compat::smi
