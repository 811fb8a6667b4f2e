#include "config/counters_file.h"

#include <algorithm>
#include <map>

#include "base/formats/text_file.h"
#include "base/text/strings.h"
#include "config/dcgm_legacy_names.h"

namespace gpuward::config {
namespace {

constexpr std::size_t kMaxRecords = 2000;
// Each hint costs a search for the nearest name, and every command reads the file.
constexpr std::size_t kMaxHints = 50;
constexpr std::string_view kSeparators = ",;\t";
constexpr std::string_view kFiller = ",;\t \"";

struct CounterRecord {
  std::string name;
  std::string type;
  std::string help;
  bool help_is_quoted = false;
};

std::string Unquoted(std::string_view cell) {
  cell = Trim(cell);
  const bool quoted = cell.size() >= 2 && cell.front() == cell.back() &&
                      (cell.front() == '"' || cell.front() == '\'');
  if (!quoted) return std::string(cell);
  cell = cell.substr(1, cell.size() - 2);
  std::string text;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    text += cell[i];
    if (cell.substr(i).starts_with("\"\"")) ++i;
  }
  return std::string(Trim(text));
}

/// Removes the first cell from the line, with the separator and padding after it, and returns it.
std::string PopCell(std::string_view& line) {
  const std::string_view cell = line.substr(0, line.find_first_of(kSeparators));
  line = Trim(line.substr(cell.size()));
  if (line.starts_with(',') || line.starts_with(';')) line = Trim(line.substr(1));
  return Unquoted(cell);
}

/// Returns no record for a blank line, a spreadsheet's empty row or a comment.
std::optional<CounterRecord> ParseRecord(std::string_view line) {
  const std::size_t first = line.find_first_not_of(kFiller);
  if (first == std::string_view::npos || line[first] == '#') return std::nullopt;
  line = line.substr(0, line.find_last_not_of(",;\t ") + 1);
  line.remove_prefix(line.find_first_not_of(",;\t "));
  CounterRecord record;
  record.name = PopCell(line);
  record.type = Lower(PopCell(line));
  record.help = Unquoted(line);
  record.help_is_quoted = line.starts_with('"');
  return record;
}

/// A quoted help text may run over several lines.
bool HasOpenQuote(std::string_view line) {
  const std::size_t quote = line.find('"');
  const bool opens_cell =
      quote != std::string_view::npos && (quote == 0 || kFiller.contains(line[quote - 1]));
  return opens_cell && !Trim(line).starts_with('#') && std::ranges::count(line, '"') % 2 == 1;
}

bool IsHeader(const CounterRecord& record) {
  const std::string name = Lower(record.name);
  return name.starts_with("sep=") || (record.type.contains("type") && !name.starts_with("dcgm_fi"));
}

/// Removes one record's lines from the front, and returns them as one line.
Result<std::string> PopRecordLines(std::span<const std::string_view>& lines) {
  std::string line(lines.front());
  lines = lines.subspan(1);
  for (bool open = HasOpenQuote(line); open; lines = lines.subspan(1)) {
    if (lines.empty()) return BadInput("a quote is never closed");
    line.append(" ").append(Trim(lines.front()));
    open = std::ranges::count(lines.front(), '"') % 2 == 0;
  }
  return line;
}

/// Returns the name of a field whose whole record is inside this help text, or empty text.
std::string RecordInHelp(std::string_view help) {
  const std::size_t start = help.find("DCGM_FI_");
  if (start == std::string_view::npos || !help.contains(',')) return {};
  const std::optional<CounterRecord> record = ParseRecord(help.substr(start));
  return ParseEnum<DcgmType>(record->type) ? record->name : "";
}

/// Collects the counters of a file. A line that dcgm-exporter accepts is never an error.
class CounterList {
 public:
  /// Returns a warning about the record, or empty text. The caller adds the file and the line.
  Result<std::string> Add(const CounterRecord& record, std::size_t line) {
    TRY(CheckNoHiddenSpace(record.name + "," + record.type));
    const std::optional<std::string> legacy = FieldOfLegacyName(record.name);
    const std::string name = legacy ? record.name : Upper(record.name);
    const std::string field_name = legacy.value_or(name);
    TRY(CheckFieldName(field_name, record.name));
    const std::string swallowed = RecordInHelp(record.help);
    if (!swallowed.empty() && !record.help_is_quoted)
      return BadInput("two fields on one line", "start a new line at " + Quoted(swallowed));

    const auto [first, is_new] = first_.try_emplace(name, line, record.type);
    if (first_.size() > kMaxRecords) return BadInput(fmt::format("over {} fields", kMaxRecords));
    if (!is_new && first->second.second == record.type) return "";
    const DcgmField* field = FindDcgmField(field_name);
    if (!field) return NotServed(name);

    const auto type = ParseEnum<DcgmType>(record.type);
    if (!type) {
      const Failure refusal = BadInput(
          record.type.empty() ? name + " has no type" : "unknown type " + Quoted(record.type),
          "the types are " + Join(kEnumNames<DcgmType>, ", "));
      // dcgm-exporter does not look at the type of its own fields, or of a profiling field that
      // the GPU lacks.
      if (!field_name.starts_with("DCGM_FI_PROF_") && field->level != DcgmLevel::kExporter)
        return refusal;
      return fmt::format("{} is skipped: {}", name, MessageWithHint(refusal.error()));
    }
    if (std::ranges::count(counters_, name, &DcgmCounter::name) > 0) {
      return fmt::format("{} has another type on line {}, and this line is skipped", name,
                         first->second.first);
    }
    if (field->IsText() && *type != DcgmType::kLabel)
      return name + " is skipped: it is text, not a number; give it the type label";
    counters_.push_back({name, field, *type, record.help});
    return swallowed.empty() ? "" : swallowed + " is inside the quotes of this line's help text";
  }

  bool IsEmpty() const { return first_.empty(); }
  std::vector<DcgmCounter> Take() { return std::move(counters_); }

 private:
  static Result<> CheckFieldName(const std::string& name, const std::string& written) {
    const bool plain =
        name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos;
    if (plain && (name.starts_with("DCGM_FI_") || name.starts_with("DCGM_EXP_"))) return {};
    return BadInput(Quoted(written) + " is not a DCGM field",
                    "a line is \"DCGM_FI_..., type, help\", and a comment starts with #");
  }

  std::string NotServed(const std::string& name) {
    if (++not_served_ > kMaxHints) return name + " is not served";
    std::vector<std::string_view> names;
    for (const DcgmField& field : DcgmFields()) names.push_back(field.dcgm.name);
    return fmt::format("{} is not served; the nearest served field is {}", name,
                       ClosestMatch(name, names));
  }

  std::vector<DcgmCounter> counters_;
  /// The line and the type that each name has where it first occurs.
  std::map<std::string, std::pair<std::size_t, std::string>> first_;
  std::size_t not_served_ = 0;
};

}  // namespace

Result<std::vector<DcgmCounter>> ParseCounters(std::string_view bytes, const std::string& file,
                                               std::vector<std::string>& warnings) {
  const std::string text = NormalizeText(bytes);
  TRY(CheckNoNul(text, file));
  // dcgm-exporter accepts any bytes in comments and help texts.
  if (const Result<> utf8 = CheckUtf8(text, file); !utf8)
    warnings.push_back(MessageWithHint(utf8.error()));

  CounterList list;
  const std::vector<std::string_view> lines = Split(text, '\n');
  for (std::span<const std::string_view> rest = lines; !rest.empty();) {
    const std::size_t number = lines.size() - rest.size() + 1;
    const auto placed = [&](std::string_view cause) {
      return fmt::format("{}:{}: {}", file, number, cause);
    };
    const Result<std::string> warning = [&]() -> Result<std::string> {
      const std::optional<CounterRecord> record = ParseRecord(TRY(PopRecordLines(rest)));
      if (!record || (list.IsEmpty() && IsHeader(*record))) return "";
      return list.Add(*record, number);
    }();
    if (!warning) return BadInput(placed(warning.error().message), warning.error().hint);
    if (!warning->empty()) warnings.push_back(placed(*warning));
  }
  std::vector<DcgmCounter> counters = list.Take();
  if (std::ranges::all_of(counters, [](const auto& c) { return c.type == DcgmType::kLabel; })) {
    warnings.push_back(file +
                       ": no field in it is a metric that gpuward serves; `gpuward explain` shows "
                       "each metric's DCGM name");
  }
  return counters;
}

}  // namespace gpuward::config
