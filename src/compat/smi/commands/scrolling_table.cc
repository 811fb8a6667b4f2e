#include "compat/smi/commands/scrolling_table.h"

#include <utility>

namespace gpuward::compat::smi {

Result<Request> RepeatingRequest(const Flags& flags) {
  const std::chrono::seconds delay(TRY(flags.Number("-d", 1)).value_or(1));
  const std::optional<unsigned> count = TRY(flags.Number("-c", 1));
  return Request{.ids = flags.List("-i"),
                 .loop = delay,
                 .count = count,
                 .filename = std::string(flags.Value("-f").value_or(""))};
}

Result<std::string> LettersOf(const Flags& flags, std::string_view flag, std::string_view allowed,
                              std::string_view default_letters) {
  std::string letters;
  for (const char letter : flags.Value(flag).value_or(default_letters)) {
    if (letter == ',' && !letters.empty()) continue;
    if (!allowed.contains(letter)) {
      return BadInput(fmt::format(R"({} takes some of the letters "{}", not "{}")", flag, allowed,
                                  *flags.Value(flag)));
    }
    if (!letters.contains(letter)) letters += letter;
  }
  return letters;
}

Result<ScrollingTable> ScrollingTable::For(const Flags& flags) {
  ScrollingTable table;
  const std::string options = TRY(LettersOf(flags, "-o", "DT", ""));
  table.has_date_ = options.contains('D');
  table.has_time_ = options.contains('T');
  for (const std::string& word : flags.List("--format")) {
    if (word == "csv") {
      table.is_csv_ = true;
    } else if (word == "noheader") {
      table.names_are_due_ = false;
    } else if (word == "nounit" || word == "nounits") {
      table.units_are_due_ = false;
    } else {
      return BadInput(fmt::format("--format takes csv, noheader and nounit, not \"{}\"", word));
    }
  }
  return table;
}

std::string ScrollingTable::StartSample() {
  const std::string now = FormatNow("%Y%m%d %H:%M:%S");
  date_ = now.substr(0, now.find(' '));
  time_ = now.substr(now.find(' ') + 1);
  std::vector<std::string> names{"Date", "Time", "gpu"};
  std::vector<std::string> units{"YYYYMMDD", "HH:MM:SS", "Idx"};
  for (const Column& column : columns_) {
    names.emplace_back(column.name);
    units.emplace_back(column.unit);
  }
  std::string header;
  if (std::exchange(names_are_due_, false)) header += Line(true, std::move(names));
  if (std::exchange(units_are_due_, false)) header += Line(true, std::move(units));
  return header;
}

std::string ScrollingTable::Row(int index, std::span<const CellText> cells) const {
  std::vector<std::string> texts{date_, time_, std::to_string(index)};
  for (const CellText& cell : cells) texts.push_back(cell.value_or("-"));
  return Line(false, std::move(texts));
}

std::string ScrollingTable::Line(bool is_header, std::vector<std::string> cells) const {
  std::string line = is_header ? "#" : " ";
  const auto append_time = [&](const std::string& cell) {
    line += is_csv_ ? cell + ", " : fmt::format("{:<12}", cell);
  };
  if (has_date_) append_time(cells[0]);
  if (has_time_) append_time(cells[1]);
  line += is_csv_ ? cells[2] : fmt::format("{:>4} ", cells[2]);
  for (auto cell = cells.begin() + 3; const Column& column : columns_) {
    if (is_csv_) {
      std::ranges::replace(*cell, ',', ';');
      line += ", " + *cell;
    } else if (column.width > 0) {
      line += fmt::format("{:>{}} ", *cell, is_header ? column.header_width : column.width);
    } else {
      line += is_header ? fmt::format("   {} ", *cell) : fmt::format("   {:<15}", *cell);
    }
    ++cell;
  }
  return line + '\n';
}

}  // namespace gpuward::compat::smi
