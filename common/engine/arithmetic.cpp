#include <lockstep/arithmetic.h>

#include "common/base/collect.h"

namespace lockstep {
namespace {

std::vector<std::string_view> arithmetic_format_names() {
  return collect<std::string_view>(ArithmeticFormat::choices,
                                   [](FloatFormat format) { return name_of(format); });
}

}  // namespace

ArithmeticFormat Codec<ArithmeticFormat>::decode(const Value& value) {
  return {ArithmeticFormat::choices.at(index_of_name(value, arithmetic_format_names()))};
}

std::string Codec<ArithmeticFormat>::type() { return alternatives(arithmetic_format_names()); }

}  // namespace lockstep
