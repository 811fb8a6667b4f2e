#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

namespace gpuward::test {

/// Random numbers that are the same with every standard library, as its distributions are not.
/// Draw only once in an expression, because compilers evaluate operands in different orders.
class SeededRandom {
 public:
  explicit SeededRandom(std::uint32_t seed) : engine_(seed) {}

  double Between(double low, double high) { return low + (high - low) * Unit(); }
  /// Both ends are included.
  int Integer(int low, int high) { return low + static_cast<int>((high - low + 1) * Unit()); }
  bool Chance(double probability) { return Unit() < probability; }
  int OneOf(std::initializer_list<int> values) {
    return values.begin()[Integer(0, static_cast<int>(values.size()) - 1)];
  }

  /// Favours low values: half of the results lie in the lowest quarter of the range.
  double MostlyLow(double low, double high) {
    const double unit = Unit();
    return low + (high - low) * unit * unit;
  }

  /// Returns a factor that is within `spread` of 1, and more often near 1 than far from it.
  double Jitter(double spread) {
    const double first = Unit();
    return 1 + spread * (first - Unit());
  }

 private:
  double Unit() { return static_cast<double>(engine_()) / 4294967296.0; }

  std::mt19937 engine_;
};

}  // namespace gpuward::test
