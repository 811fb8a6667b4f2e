// What dmon and pmon have in common: their flags, and the layout of the rows that they print.
#pragma once

#include "compat/smi/cell_text.h"
#include "compat/smi/commands/commands.h"
#include "compat/smi/commands/flags.h"

namespace gpuward::compat::smi {

/// The flags that both dmon and pmon have.
inline constexpr auto kScrollingFlags = std::to_array<FlagSpec>({
    {"-d,--delay", FlagSpec::kValue},
    {"-c,--count", FlagSpec::kValue},
    {"-s,--select", FlagSpec::kValue},
    {"-o,--options", FlagSpec::kValue},
    {"-f,--filename", FlagSpec::kValue},
    {"--format", FlagSpec::kValue},
});

/// Returns a request that has the GPUs, the interval, the count and the file of these flags.
Result<Request> RepeatingRequest(const Flags& flags);

/// Returns the letters of a flag's value, each once and in their order. `allowed` has the letters
/// that the flag may have.
Result<std::string> LettersOf(const Flags& flags, std::string_view flag, std::string_view allowed,
                              std::string_view default_letters);

/// Lays out rows that start with the date and the time, if -o asks for them, and a GPU's index.
class ScrollingTable {
 public:
  struct Column {
    std::string_view name;
    std::string_view unit;
    int width = 6;  ///< A width of 0 marks a last column of text, which is aligned to the left.
    int header_width = width;
  };

  /// Reads -o and --format.
  static Result<ScrollingTable> For(const Flags& flags);

  void Add(Column column) { columns_.push_back(column); }

  /// Notes the time for the next rows. Returns the header the first time, and then an empty string.
  std::string StartSample();

  /// `cells` has an entry for each column. A missing value is shown as a dash.
  std::string Row(int index, std::span<const CellText> cells) const;

 private:
  /// `cells` has the date, the time and the index, and then an entry for each column.
  std::string Line(bool is_header, std::vector<std::string> cells) const;

  std::vector<Column> columns_;
  bool has_date_ = false;
  bool has_time_ = false;
  bool is_csv_ = false;
  bool names_are_due_ = true;
  bool units_are_due_ = true;
  std::string date_;
  std::string time_;
};

}  // namespace gpuward::compat::smi
