#include "compat/smi/csv_query.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "library/list_parsing.h"

namespace gpuward::compat::smi {
namespace {

using library::ConsumeUntil;

std::string_view MainName(const Field& field) {
  std::string_view names = field.names;
  return ConsumeUntil(names, ' ');
}

/// Returns the field's name and all its aliases.
std::vector<std::string> NamesOf(const Field& field) {
  std::vector<std::string> names;
  for (std::string_view rest = field.names; !rest.empty();)
    names.emplace_back(ConsumeUntil(rest, ' '));
  if (std::string former = NameIn({}, names.front()); former != names.front())
    names.push_back(std::move(former));
  return names;
}

const Field* Find(const QueryKind& kind, std::string name) {
  constexpr std::string_view kOldPrefix = "clocks_throttle_";
  if (name.starts_with(kOldPrefix)) name.replace(0, kOldPrefix.size(), "clocks_event_");
  for (const auto fields : {kind.shared_fields, kind.own_fields}) {
    for (const Field& field : fields) {
      for (std::string_view rest = field.names ? field.names : ""; !rest.empty();) {
        if (ConsumeUntil(rest, ' ') == name) return &field;
      }
    }
  }
  return nullptr;
}

std::string Cell(const Field& field, const Subject& subject, bool with_unit) {
  auto [text, absent] = Show(field, subject);
  if (absent) {
    // nvidia-smi leaves out the brackets for these few fields.
    const std::string_view name = MainName(field);
    const bool bare = name == "temperature.memory" || name.starts_with("fabric.");
    return bare && text == kNotAvailable ? text : fmt::format("[{}]", text);
  }
  // This CSV has no quoting, so a value must not contain a comma.
  std::ranges::replace(text, ',', ';');
  return with_unit && *field.format.unit != '\0' ? text + ' ' + field.format.unit : text;
}

}  // namespace

Result<CsvQuery> CsvQuery::For(const QueryKind& kind, std::span<const std::string> names,
                               bool units) {
  CsvQuery query;
  query.kind_ = &kind;
  query.units_ = units;
  for (const std::string& name : names) {
    if (query.fields_.emplace_back(Find(kind, name)) != nullptr) continue;
    return BadInput(fmt::format("Field \"{}\" is not a valid field to query.", name),
                    fmt::format("--help-query-{} lists this front's fields, and `gpuward list "
                                "--json` shows every metric",
                                kind.name));
  }
  return query;
}

std::string CsvQuery::Header(DriverRelease release) const {
  std::string line;
  for (const Field* field : fields_) {
    line.append(line.empty() ? "" : ", ").append(NameIn(release, MainName(*field)));
    if (*field->format.unit != '\0') line += fmt::format(" [{}]", field->format.unit);
  }
  return line + '\n';
}

std::string CsvQuery::Row(const Subject& subject) const {
  std::string line;
  for (const char* separator = ""; const Field* field : fields_)
    line.append(std::exchange(separator, ", ")).append(Cell(*field, subject, units_));
  return line + '\n';
}

std::string CsvQuery::Rows(const DeviceListing& listing,
                           std::span<const ListingEntry> shown) const {
  const NodeContext node(listing);
  std::string rows;
  for (const ListingEntry& entry : shown) {
    Subject gpu(node, entry);
    const SubjectList list = kind_->rows ? kind_->rows(gpu) : SubjectList{{gpu}};
    for (const Subject& item : list.items) rows += Row(item);
    // A script that ignores the exit status would take the absence of rows for an empty list.
    gpu.absent = list.absent;
    if (!gpu.absent.empty()) rows += Row(gpu);
  }
  return rows;
}

std::string FieldList(const QueryKind& kind) {
  std::string list = fmt::format("The fields of --query-{} in gpuward's front:\n\n", kind.name);
  for (const auto fields : {kind.shared_fields, kind.own_fields}) {
    for (const Field& field : fields) {
      if (field.names == nullptr) continue;
      for (const char* separator = ""; const std::string& name : NamesOf(field))
        list += fmt::format("{}\"{}\"", std::exchange(separator, " or "), name);
      if (std::holds_alternative<Unread>(field.source)) list += "\ngpuward does not read this.";
      list += "\n\n";
    }
  }
  return list;
}

}  // namespace gpuward::compat::smi
