#include "config/counters_file.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace gpuward::config {
namespace {

constexpr std::size_t kMostRecords = 2000;
constexpr std::size_t kMostHints = 50;  // Each takes a search, and every command reads the file.
constexpr std::string_view kSeparators = ",;\t";
constexpr std::string_view kFiller = ",;\t \"";

struct Record {
  std::string name;
  std::string type;
  std::string help;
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

/// Removes a cell that has no separator in it, and the separator and padding after it.
std::string TakeWord(std::string_view& line) {
  const std::string_view cell = line.substr(0, line.find_first_of(kSeparators));
  line = Trim(line.substr(cell.size()));
  if (line.starts_with(',') || line.starts_with(';')) line = Trim(line.substr(1));
  return Unquoted(cell);
}

/// None for a blank line, a spreadsheet's empty row or a comment.
std::optional<Record> ParseRecord(std::string_view line) {
  const std::size_t first = line.find_first_not_of(kFiller);
  if (first == std::string_view::npos || line[first] == '#') return std::nullopt;
  line = line.substr(0, line.find_last_not_of(",;\t ") + 1);
  line.remove_prefix(line.find_first_not_of(",;\t "));
  Record record;
  record.name = TakeWord(line);
  record.type = Lower(TakeWord(line));
  record.help = Unquoted(line);
  return record;
}

/// A quoted help text may run over several lines.
bool HasOpenQuote(std::string_view line) {
  const std::size_t quote = line.find('"');
  const bool opens_cell =
      quote != std::string_view::npos && (quote == 0 || kFiller.contains(line[quote - 1]));
  return opens_cell && !Trim(line).starts_with('#') && std::ranges::count(line, '"') % 2 == 1;
}

bool IsHeader(const Record& record) {
  const std::string name = Lower(record.name);
  return name.starts_with("sep=") || (record.type.contains("type") && !name.starts_with("dcgm_fi"));
}

/// The warning for the `nth` such field of a file.
std::string NotServed(const std::string& name, std::size_t nth) {
  if (nth > kMostHints) return name + " is not served";
  std::vector<std::string_view> names;
  for (const DcgmField& field : DcgmFields()) names.push_back(field.dcgm.name);
  return fmt::format("{} is not served; the nearest field that is: {}", name, Nearest(name, names));
}

/// The error has no place yet. `field` is null if the name is DCGM's but not served.
Result<DcgmCounter> ToCounter(const Record& record) {
  const std::string name = Upper(record.name);
  const bool plain =
      name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos;
  if (!plain || !(name.starts_with("DCGM_FI_") || name.starts_with("DCGM_EXP_"))) {
    return Refuse(Quoted(record.name) + " is not a DCGM field",
                  "a line is \"DCGM_FI_..., type, help\", and a comment starts with #");
  }
  const auto type = FromWord<DcgmType>(record.type);
  if (!type) {
    return Refuse(
        record.type.empty() ? name + " has no type" : "unknown type " + Quoted(record.type),
        "the types are " + Join(kWords<DcgmType>, ", "));
  }
  if (const std::size_t second = record.help.find("DCGM_FI_"); second != std::string::npos) {
    const auto joined = ParseRecord(std::string_view(record.help).substr(second));
    if (FromWord<DcgmType>(joined->type))
      return Refuse("two fields on one line", "start a new line at " + Quoted(joined->name));
  }
  const DcgmField* field = FindDcgmField(name);
  if (field && field->text && *type != DcgmType::kLabel) {
    return Refuse(name + " is text, not a number", "give it the type label");
  }
  return DcgmCounter{name, field, *type, record.help};
}

}  // namespace

Result<std::vector<DcgmCounter>> ParseCounters(std::string_view text, const std::string& file,
                                               std::vector<std::string>& warnings) {
  std::vector<DcgmCounter> counters;
  std::map<std::string, std::pair<std::size_t, DcgmType>> seen;
  const std::vector<std::string_view> lines = Split(text, '\n');
  for (std::size_t next = 0; next < lines.size();) {
    const std::size_t number = next + 1;
    const auto placed = [&](std::string_view cause) {
      return fmt::format("{}:{}: {}", file, number, cause);
    };
    std::string line(lines[next++]);
    for (bool open = HasOpenQuote(line); open; ++next) {
      if (next == lines.size() || lines[next].contains("DCGM_")) {
        return Refuse(placed("a quote is never closed"));
      }
      line.append(" ").append(Trim(lines[next]));
      open = std::ranges::count(lines[next], '"') % 2 == 0;
    }

    const std::optional<Record> record = ParseRecord(line);
    if (!record || (seen.empty() && IsHeader(*record))) continue;
    Result<DcgmCounter> counter = ToCounter(*record);
    if (!counter) return Refuse(placed(counter.error().message), counter.error().cure);

    const auto [first, fresh] = seen.try_emplace(counter->name, number, counter->type);
    if (seen.size() > kMostRecords)
      return Refuse(placed(fmt::format("over {} fields", kMostRecords)));
    if (first->second.second != counter->type) {
      return Refuse(placed(
          fmt::format("{} has another type on line {}", counter->name, first->second.first)));
    }
    if (!fresh) continue;
    if (counter->field) {
      counters.push_back(*std::move(counter));
    } else {
      warnings.push_back(placed(NotServed(counter->name, seen.size() - counters.size())));
    }
  }
  if (std::ranges::all_of(counters, [](const auto& c) { return c.type == DcgmType::kLabel; })) {
    return Refuse(file + ": no field in it is a metric that gpuward serves",
                  seen.size() > counters.size()
                      ? warnings.back()
                      : "`gpuward explain` gives each metric's DCGM name");
  }
  return counters;
}

}  // namespace gpuward::config
