// The interface between the code that decides which metrics a node has, and the code that encodes
// those metrics in a format. A sink is used by one thread at a time.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpuward::exporter {

enum class MetricType { kGauge, kCounter, kUntyped };

/// What all samples of one metric name have in common.
struct MetricFamily {
  std::string name;
  MetricType type;
  std::string_view help;
  /// How many decimals a text format prints. By default it prints the shortest exact form.
  std::optional<int> decimals = {};
};

/// The labels of one series, in the order in which they were added. A set is used for many samples,
/// so it is kept as one escaped string, which is cheap to copy and to print.
class LabelSet {
 public:
  /// The value may be any bytes. Invalid UTF-8, and each control character except the newline,
  /// becomes U+FFFD.
  LabelSet& Add(std::string_view name, std::string_view value);
  /// Returns a copy that has one more label.
  LabelSet With(std::string_view name, std::string_view value) const {
    return LabelSet(*this).Add(name, value);
  }

  /// Returns `name="value",name="value"`, with the values escaped by `AppendEscaped`.
  const std::string& Text() const { return text_; }
  /// Returns the names and the unescaped values. The names are views of this set.
  std::vector<std::pair<std::string_view, std::string>> Pairs() const;

 private:
  std::string text_;
};

/// Receives a node's metrics, one family after another. Each output format implements this class.
class MetricSink {
 public:
  virtual ~MetricSink() = default;

  /// The samples that follow belong to this family. A sink must omit a family that gets no sample.
  /// `family.help` is valid only during the call.
  virtual void StartFamily(MetricFamily family) = 0;
  virtual void AddSample(const LabelSet& labels, double value) = 0;
};

/// Appends `text` with backslashes, newlines and optionally quotes escaped. It replaces all other
/// control characters, because Prometheus has no escape for them and people read the output in
/// terminals.
void AppendEscaped(std::string& out, std::string_view text, bool escape_quotes);

}  // namespace gpuward::exporter
