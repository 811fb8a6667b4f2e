// Prometheus's text format and OpenMetrics.
#pragma once

#include <string>
#include <string_view>

namespace gpuward::agent {

enum class Format { kText, kOpenMetrics };

/// A series's labels, escaped once and then used for many samples.
class Labels {
 public:
  /// The value may be any bytes.
  Labels& Add(std::string_view name, std::string_view value);
  Labels With(std::string_view name, std::string_view value) const {
    return Labels(*this).Add(name, value);
  }
  const std::string& Text() const { return text_; }

 private:
  std::string text_;
};

class Exposition {
 public:
  enum class Type { kGauge, kCounter, kUntyped };

  explicit Exposition(Format format) : format_(format) {}

  /// Starts the family of the samples called `name`. One that gets no sample is left out.
  void Family(std::string name, Type type, std::string_view help);
  void Sample(const Labels& labels, double value);
  void Sample(const Labels& labels, std::string_view value);

  std::string Finish() &&;

 private:
  void StartSample(const Labels& labels);

  Format format_;
  std::string text_;
  std::string name_;
  std::string heading_;
};

}  // namespace gpuward::agent
