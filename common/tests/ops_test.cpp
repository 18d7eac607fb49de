#include "common/tests/support.h"

namespace lockstep::test {
namespace {

TensorSpec result_of(const char* name, const std::vector<TensorSpec>& given,
                     const Dict& attributes = {}) {
  const Op& op = builtin_ops().at(name);
  const OperandSpecs operands(given.begin(), given.end());
  return op.check(operands, op.options_from(operands, attributes));
}

Shape shape_of(const char* name, const std::vector<Shape>& shapes, const Dict& attributes = {}) {
  std::vector<TensorSpec> given;
  given.reserve(shapes.size());
  for (const Shape& shape : shapes) given.push_back({shape});
  return result_of(name, given, attributes).shape;
}

std::string refusal_of(const char* name, const std::vector<Shape>& shapes,
                       const Dict& attributes = {}) {
  return message_of<OpError>([&] { shape_of(name, shapes, attributes); });
}

TEST(Shape, HasRanksZeroToSixAndZeroSizes) {
  EXPECT_EQ(Shape().elements(), 1);
  EXPECT_EQ(Shape({2, 0, 3}).elements(), 0);
  EXPECT_EQ(Shape({1, 2, 3, 4, 5, 6})[-2], 5);
  EXPECT_THAT(message_of([] { Shape({1, 1, 1, 1, 1, 1, 1}); }), HasSubstr("rank 7"));
  EXPECT_THAT(message_of([] { Shape({2, -1}); }), HasSubstr("negative"));
  EXPECT_THAT(message_of([] { Shape({1 << 30, 0, 1 << 30, 1 << 30}); }), HasSubstr("too large"));
}

TEST(OpError, GivesTheOpTheShapesAndTheRule) {
  EXPECT_EQ(refusal_of("matmul", {{2, 3}, {4, 2}}),
            "matmul(float32[2,3], float32[4,2]): the inner sizes 3 and 4 differ");
}

TEST(OpTable, SuggestsANameForAMisspeltOne) {
  EXPECT_EQ(message_of([] { builtin_ops().at("matmal"); }),
            R"(unknown op "matmal"; did you mean "matmul"?)");
  EXPECT_THAT(refusal_of("sum", {{2}}, {{"keepdims", true}}), HasSubstr("\"keep_dims\"?"));
}

TEST(OpTable, CanBeExtendedInACopy) {
  OpTable ops = builtin_ops();
  const Op twice = define_op<NoOptions>(
      "twice", "2 x", {{"x"}}, {DType::float32},
      [](const OperandSpecs& operands, const NoOptions&) { return *operands[0]; });
  ops.add(twice);
  EXPECT_EQ(ops.at("twice").signature(), "twice(x)");
  EXPECT_THROW(builtin_ops().at("twice"), InvalidArgument);
  EXPECT_THAT(message_of([&] { ops.add(twice); }), HasSubstr("already exists"));
}

TEST(Attributes, PrintAsTheyWereParsed) {
  const Dict given{{"strides", List{2, 1}}, {"padding", List{0, 1, 2, 3}}, {"layout", "nchw"},
                   {"groups", 2},           {"activation", "elu"},         {"alpha", 0.5}};
  const Op& conv = builtin_ops().at("conv2d");
  EXPECT_EQ(conv.print(conv.parse(given)), given);
  EXPECT_TRUE(conv.print(conv.parse({{"padding", "valid"}})).empty());
}

TEST(Operands, MustShareADtypeThatTheOpTakes) {
  const TensorSpec integers{{2}, DType::int32};
  EXPECT_EQ(result_of("add", {integers, integers}), integers);
  EXPECT_THAT(message_of([&] { result_of("add", {integers, {{2}}}); }), HasSubstr("share a dtype"));
  EXPECT_THAT(message_of([&] { result_of("exp", {integers}); }), HasSubstr("does not take int32"));
  EXPECT_THAT(refusal_of("add", {{2}}), HasSubstr("b is missing"));
  EXPECT_THAT(refusal_of("exp", {{2}, {2}}), HasSubstr("at most 1"));
}

TEST(Broadcasting, IsNumPys) {
  EXPECT_EQ(shape_of("add", {{3, 1, 0}, {2, 1}}), Shape({3, 2, 0}));
  EXPECT_THAT(refusal_of("add", {{3}, {0}}), HasSubstr("do not broadcast"));
}

TEST(Matmul, BroadcastsBatchesAndDropsTheAxisOfAVector) {
  EXPECT_EQ(shape_of("matmul", {{2, 1, 3, 4}, {5, 4, 6}}), Shape({2, 5, 3, 6}));
  EXPECT_EQ(shape_of("matmul", {{4}, {2, 4, 6}}, {{"transpose_a", true}}), Shape({2, 6}));
  EXPECT_EQ(shape_of("matmul", {{4}, {4}}), Shape());
  EXPECT_THAT(refusal_of("matmul", {{}, {4}}), HasSubstr("rank 0"));
  EXPECT_THAT(refusal_of("matmul", {{1, 2}, {2, 1}, {2}}), HasSubstr("the bias"));
  EXPECT_THAT(refusal_of("matmul", {{2}, {2}}, {{"activation", "prelu"}}), HasSubstr("slope"));
}

TEST(Conv2d, FollowsItsWindow) {
  EXPECT_EQ(shape_of("conv2d", {{5, 7, 3}, {2, 3, 3, 4}}), Shape({4, 5, 4}));
  EXPECT_EQ(shape_of("conv2d", {{2, 3, 5, 7}, {2, 3, 3, 4}},
                     {{"layout", "nchw"}, {"padding", "same"}, {"strides", List{2, 3}}}),
            Shape({2, 4, 3, 3}));
  EXPECT_THAT(refusal_of("conv2d", {{2, 2, 1}, {3, 1, 1, 1}}), HasSubstr("larger than the padded"));
  EXPECT_THAT(refusal_of("conv2d", {{2, 2, 3}, {1, 1, 1, 2}}, {{"groups", 2}}),
              HasSubstr("do not divide"));
}

TEST(Axes, CountFromEitherEndAndMayNotRepeat) {
  EXPECT_EQ(shape_of("sum", {{2, 3, 4}}, {{"axes", List{0, -1}}}), Shape({3}));
  EXPECT_EQ(shape_of("sum", {{2, 3}}, {{"axes", List{}}}), Shape({2, 3}));
  EXPECT_THAT(refusal_of("sum", {{2, 3}}, {{"axes", List{1, -1}}}), HasSubstr("repeated"));
  EXPECT_THAT(refusal_of("transpose", {{2, 3}}, {{"perm", List{0, 2}}}), HasSubstr("out of range"));
}

TEST(Reshape, InfersOneSize) {
  EXPECT_EQ(shape_of("reshape", {{2, 6}}, {{"shape", List{-1, 4}}}), Shape({3, 4}));
  EXPECT_THAT(refusal_of("reshape", {{0}}, {{"shape", List{-1, 0}}}), HasSubstr("any size"));
  EXPECT_THAT(refusal_of("reshape", {{5}}, {{"shape", List{-1, 2}}}), HasSubstr("do not fill"));
}

}  // namespace
}  // namespace lockstep::test
