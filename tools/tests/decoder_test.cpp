// `tools/peers/decoder.py make tiny` writes both models, and `generate` gives ONNX Runtime's
// tokens.

#include <lockstep/decoder.h>

#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

using Tokens = std::vector<std::int32_t>;

class Decoders : public testing::TestWithParam<std::string> {
 protected:
  Model model{LOCKSTEP_SOURCE + GetParam()};
  std::shared_ptr<Engine> cpu = make_cpu_engine();
  Decoder decoder{model, cpu};
};

INSTANTIATE_TEST_SUITE_P(Models, Decoders,
                         testing::Values("/examples/decoder.onnx",
                                         "/tools/tests/grouped_decoder.onnx"));

TEST_P(Decoders, GiveTheTokensOfOnnxRuntimeOnBothEngines) {
  for (const auto& engine : {cpu, make_gl_engine()}) {
    Decoder own(model, engine);
    Tokens next{1, 2, 3};
    Tokens made;
    while (made.size() < 12)
      made.push_back((next = argmax(own(next)).read().values<std::int32_t>())[0]);
    EXPECT_THAT(made, ElementsAre(40, 36, 25, 16, 36, 25, 25, 25, 25, 29, 25, 25));
  }
}

TEST_P(Decoders, CompileOnlyWhenTheirRoomDoubles) {
  std::vector<std::int64_t> lengths;
  while (decoder.length() < 300) {
    decoder(7);
    if (cpu->take_paths().contains("matmul.quantised")) lengths.push_back(decoder.length());
  }
  EXPECT_THAT(lengths, ElementsAre(1, 2, 129, 257));
}

TEST_P(Decoders, GiveTheSameLogitsHoweverTheTokensAreCutUp) {
  Tokens tokens(140);
  for (int i = 0; std::int32_t & token : tokens) token = ++i * 29 % 47;
  const Numbers wanted = numbers_of(decoder(tokens));
  decoder.clear();
  std::span<const std::int32_t> rest = tokens;
  for (const std::size_t count : {1, 1, 1, 120, 1, 1, 1, 1, 1, 1, 1, 9}) {
    decoder(rest.first(count));
    rest = rest.subspan(count);
  }
  EXPECT_THAT(numbers_of(decoder(rest)), testing::Pointwise(testing::DoubleNear(1e-4), wanted));
}

TEST_P(Decoders, GoOnAfterABadToken) {
  decoder(Tokens{1, 2});
  EXPECT_THAT(message_of([&] { decoder(48); }), HasSubstr("index"));
  EXPECT_THAT(message_of([&] { decoder(Tokens()); }), HasSubstr("at least one token"));
  EXPECT_THAT(numbers_of(argmax(decoder(3))), ElementsAre(40));
}

TEST(Decoder, ReachesTheEndOfAContextThatIsNoPowerOfTwo) {
  // Its logit counts the tokens, by a table for as many places as the mask has.
  const auto axis = [](int number) { return attribute("axis", fmt::format("i: {}", number)); };
  const std::string text =
      port("input", "input_ids", INT64, {1, 1}) + port("input", "position_ids", INT64, {1, 1}) +
      port("input", "attention_mask", INT64, {1, -1}) +
      port("input", "past_key_values.0", FLOAT, {1, 1, -1, 1}) +
      "output {name: 'logits'} output {name: 'present.0'} "
      "initializer {name: 'table' data_type: 1 dims: [1, 1, 5, 1] float_data: [1, 1, 1, 1, 1]} " +
      int64s("zero", "0") + int64s("one", "1") + int64s("two", "2") +
      node("Slice", {"table", "zero", "one", "two"}, "fresh") +
      node("Concat", {"past_key_values.0", "fresh"}, "present.0", axis(2)) +
      node("Shape", {"attention_mask"}, "total", attribute("start", "i: 1")) +
      node("Slice", {"table", "zero", "total", "two"}, "part") +
      node("Mul", {"present.0", "part"}, "terms") +
      node("ReduceSum", {"terms", "two"}, "logits", attribute("keepdims", "i: 0"));
  Decoder decoder(Model::from_bytes(model_bytes(text)), make_cpu_engine());
  for (int count = 1; count <= 5; ++count) EXPECT_THAT(numbers_of(decoder(0)), ElementsAre(count));
  EXPECT_THROW(decoder(0), InvalidArgument);
}

TEST(Decoder, RefusesAnotherKindOfModel) {
  EXPECT_THAT(message_of([] {
                Decoder(Model(LOCKSTEP_SOURCE "/examples/colours.onnx"), make_cpu_engine());
              }),
              HasSubstr("lacks the input 'input_ids'"));
}

}  // namespace
}  // namespace lockstep::test
