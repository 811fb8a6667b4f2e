// The part of fmt that its headers leave to a library, compiled once and not in every file.

#include <fmt/format-inl.h>

namespace fmt::detail {

template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template char decimal_point_impl(locale_ref);
template thousands_sep_result<char> thousands_sep_impl(locale_ref);

}  // namespace fmt::detail
