// The compute modes that batch jobs have borrowed, and the file that keeps them.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gpuward::agent {

struct Loan {
  bool operator==(const Loan&) const = default;

  std::string before;
  std::string lent;
  std::string job;
  bool returned = false;  ///< It is not stored.
};

using Loans = std::map<std::string, Loan>;  ///< By the GPU's UUID.

/// None if the text is of another version. A damaged line is passed over.
Loans ParseLoans(std::string_view text);
std::string LoansText(const Loans& loans);

}  // namespace gpuward::agent
