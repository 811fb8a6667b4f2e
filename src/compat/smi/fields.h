// --query-gpu and --query-compute-apps.
#pragma once

#include <expected>
#include <string>
#include <vector>

#include "compat/smi/options.h"
#include "compat/smi/text.h"

namespace gpuward::compat::smi {

/// What one line is about.
struct Subject {
  const Entry& entry;
  const gpuward_device& gpu;
  const gpuward_process* process;
  std::size_t gpu_count;
  const std::string& timestamp;
};

struct Field {
  std::string_view name;
  std::string_view unit = {};
  Text (*value)(const Subject&) = nullptr;  ///< Null for one that the agent does not collect.
  std::string_view alias = {};
};

class Query {
 public:
  /// The error names the first field that is not known.
  static std::expected<Query, std::string> For(const Options& options);

  std::string Header() const;
  std::string Rows(const Roll& roll, std::span<const Entry> shown) const;

 private:
  std::string Row(const Subject& subject, const char* absent = "[N/A]") const;

  std::vector<const Field*> fields_;
  bool of_processes_ = false;
  bool units_ = true;
};

/// Those that have values, laid out as programs expect of --help-query-gpu.
std::string FieldList(bool of_processes);

}  // namespace gpuward::compat::smi
