#include <lockstep/arithmetic.h>

#include "common/base/codecs.h"
#include "common/formats/element_format.h"
#include "common/tensor/rounding.h"
#include "common/tests/support.h"

namespace lockstep::test {
namespace {

TEST(ElementTypes, AreLimitedToThoseThatAFileMayName) {
  const auto arithmetic = [](const char* format) {
    return decode<Arithmetic>(Dict{{"operands", format}});
  };
  EXPECT_EQ(arithmetic("tf32"), Arithmetic{.operands = ElementType::tf32});
  EXPECT_EQ(decode<Arithmetic>(encode(arithmetic("tf32"))), arithmetic("tf32"));
  for (const char* name : {"float64", "int8", "float8_e4m3"})
    EXPECT_THAT(message_of([&] { arithmetic(name); }), HasSubstr("operands: unknown value"));

  EXPECT_EQ(decode<ElementType>("bool"), ElementType::boolean);
  EXPECT_EQ(decode<ElementType>("float8_e5m2"), ElementType::float8_e5m2);
  EXPECT_THROW(decode<ElementType>("tf32"), InvalidArgument);
}

TEST(ElementTypes, Bfloat16IsWrittenAsARoundedFloat) {
  const ElementFormat format{ElementType::bfloat16};
  EXPECT_EQ(format.encode(HostTensor({1}, {1.5F})), "\xc0\x3f");
  const HostTensor given({4}, {-0.3F, 257.0F, 259.0F, 3.4e38F});
  EXPECT_EQ(format.decode(format.encode(given), {4}),
            HostTensor({4}, {-0.30078125F, 256.0F, 260.0F, inf}));
}

/// The type's finite values from 0 up, as the file reader decodes them.
std::vector<float> values_of_type(ElementType type) {
  std::vector<float> values;
  for (std::uint32_t bits = 0; bits < 1U << (8 * size_of(type) - 1); ++bits) {
    const auto bytes = std::bit_cast<std::array<char, 4>>(bits);
    const double value = ElementFormat{type}.element({bytes.data(), bytes.size()}, 0);
    if (std::isfinite(value)) values.push_back(static_cast<float>(value));
  }
  return values;
}

TEST(RoundTo, GivesTheNearestValueOfEachNarrowTypeWithTiesToEven) {
  using enum ElementType;
  for (const ElementType type :
       {float16, bfloat16, float8_e4m3, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz}) {
    const std::vector<float> values = values_of_type(type);
    EXPECT_EQ(values.back(), largest_finite(type)) << name_of(type);
    std::vector<float> given{values.back(), -2 * values.back()};
    std::vector<float> wanted{values.back(), -inf};
    for (std::size_t i = 0; i + 1 < values.size(); ++i) {
      const float tie = values[i] + (values[i + 1] - values[i]) / 2;
      given.insert(given.end(),
                   {values[i], std::nextafter(tie, 0.0F), -tie, std::nextafter(tie, inf)});
      wanted.insert(wanted.end(), {values[i], values[i], -values[i + i % 2], values[i + 1]});
    }
    round_to(type, given);
    EXPECT_TRUE(given == wanted) << name_of(type);
    EXPECT_TRUE(std::isnan(Rounder(type)(nan)));
  }
}

TEST(RoundTo, LeavesAFloat32AsItIsInAWideType) {
  for (const ElementType type : {ElementType::float32, ElementType::float64}) {
    for (const float value : {1.0F, -0.1F, 1e-40F, 0x1.fffffep127F, inf})
      EXPECT_EQ(Rounder(type)(value), value);
  }
}

}  // namespace
}  // namespace lockstep::test
