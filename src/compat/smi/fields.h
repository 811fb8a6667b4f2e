// Produces the CSV output of --query-gpu and --query-compute-apps.
#pragma once

#include <string>
#include <vector>

#include "compat/smi/cell_text.h"
#include "compat/smi/options.h"

namespace gpuward::compat::smi {

/// The data that one CSV row is made from.
struct RowData {
  const ListingEntry& entry;
  const gpuward_device& gpu;
  const gpuward_process* process;  ///< Null for a GPU's row, or if the processes are unknown.
  std::size_t gpu_count;
  const std::string& timestamp;
};

/// A column that a query can request.
struct QueryField {
  std::string_view name;
  std::string_view unit = {};
  CellText (*value)(const RowData&) = nullptr;  ///< Null if the agent does not collect the field.
  std::string_view alias = {};
};

/// The columns that the user requested. A query does not change once it is created.
class CsvQuery {
 public:
  /// Creates the query that the options ask for. Fails with the name of the first unknown field, if
  /// there is one.
  static Result<CsvQuery> For(const SmiOptions& options);

  std::string Header() const;
  /// Returns a row for each device in `shown`, or for each compute process on those devices.
  std::string Rows(const DeviceListing& listing, std::span<const ListingEntry> shown) const;

 private:
  std::string Row(const RowData& subject, const char* absent = "[N/A]") const;

  std::vector<const QueryField*> fields_;
  bool of_processes_ = false;
  bool units_ = true;
};

/// Lists the fields that have values, in the layout that programs expect from --help-query-gpu.
std::string FieldList(bool of_processes);

}  // namespace gpuward::compat::smi
