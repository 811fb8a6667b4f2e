// Produces the CSV output of --query-gpu and the other --query-* flags.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "compat/smi/fields.h"

namespace gpuward::compat::smi {

/// The columns that the user requested. A query does not change once it is created.
class CsvQuery {
 public:
  /// Creates the query for the fields that have these names. Fails with the first unknown name, if
  /// there is one.
  static Result<CsvQuery> For(const QueryKind& kind, std::span<const std::string> names,
                              bool units);

  std::string Header(DriverRelease release = kDefaultRelease) const;
  /// Returns the rows of the devices in `shown`.
  std::string Rows(const DeviceListing& listing, std::span<const ListingEntry> shown) const;

 private:
  std::string Row(const Subject& subject) const;

  const QueryKind* kind_ = nullptr;
  std::vector<const Field*> fields_;
  bool units_ = true;
};

/// Lists a query's fields, in the layout that programs expect from --help-query-gpu.
std::string FieldList(const QueryKind& kind);

}  // namespace gpuward::compat::smi
