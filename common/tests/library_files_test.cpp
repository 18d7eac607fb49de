#include "common/tests/support.h"

namespace lockstep::test {
namespace {

std::string safetensors_of(const std::string& header, const std::string& data) {
  return std::string(1, static_cast<char>(header.size())) + std::string(7, '\0') + header + data;
}

TEST(Safetensors, WidenHalvesAndNarrowIntegers) {
  using namespace std::string_literals;
  const Safetensors read = decode_safetensors(safetensors_of(
      R"({"b":{"dtype":"BF16","shape":[2],"data_offsets":[4,8]},"h":{"dtype":"F16","shape":[2],"data_offsets":[0,4]},)"
      R"("i":{"dtype":"I64","shape":[],"data_offsets":[8,16]}})",
      "\x00\x3e\x00\xfc\xc0\x3f\x20\xc1\xfe\xff\xff\xff\xff\xff\xff\xff"s));
  EXPECT_EQ(read.tensors.at("h"), HostTensor({2}, {1.5F, -inf}));
  EXPECT_EQ(read.tensors.at("b"), HostTensor({2}, {1.5F, -10.0F}));
  EXPECT_EQ(read.tensors.at("i"), HostTensor({}, {-2}));
}

TEST(Safetensors, KeepEveryDtypeNameAndBit) {
  const Safetensors written{{{"a flag", HostTensor({3}, {true, false, true})},
                             {"größe \"/\n", counting({2, 3}, DType::int32)},
                             {"empty", counting({0, 2})},
                             {"NaN", HostTensor({2}, {nan, -0.0F})}},
                            {{"epoch", "3"}}};
  const std::string bytes = encode_safetensors(written);
  EXPECT_EQ(bytes[0] % 8, 0);
  EXPECT_EQ(decode_safetensors(bytes).tensors, written.tensors);
  EXPECT_EQ(decode_safetensors(bytes).metadata, written.metadata);
  for (std::size_t length = 0; length < bytes.size(); ++length)
    EXPECT_THROW(decode_safetensors(bytes.substr(0, length)), InvalidArgument);
}

TEST(Safetensors, AreRefusedWithTheCause) {
  const auto error_for = [](const std::string& members, const std::string& more = "") {
    return message_of([&] {
      decode_safetensors(safetensors_of(R"({"w":{)" + members + "}" + more + "}", "1234"));
    });
  };
  const std::string sound = R"("dtype":"F32","shape":[1],"data_offsets":[0,4])";
  EXPECT_THAT(error_for(replaced(sound, "F32", "C64")), HasSubstr(R"("w": the dtype "C64")"));
  EXPECT_THAT(error_for(replaced(sound, "[1]", "[99999,99999]")), HasSubstr("but the file has 4"));
  EXPECT_THAT(error_for(replaced(sound, "[0,4]", "[0,8]")), HasSubstr("need 8 bytes"));
  EXPECT_THAT(error_for(sound, R"(,"v":{)" + sound + "}"), HasSubstr("before it ends at 4"));
  EXPECT_THAT(message_of([] {
                encode_safetensors({{{"\xff", counting({1})}}});
              }),
              HasSubstr("not UTF-8"));
}

// Each text is what NumPy 1.24 prints.
TEST(Printing, IsNumPys) {
  EXPECT_EQ(to_string(HostTensor({2, 2}, {1.0F, -2.5F, 30.125F, nan})),
            "[[ 1.    -2.5  ]\n [30.125    nan]]");
  EXPECT_EQ(to_string(HostTensor({2}, {1e-5F, 1.5F})), "[1.0e-05 1.5e+00]");
  EXPECT_EQ(to_string(counting({2, 1, 2}, DType::int32)), "[[[1 2]]\n\n [[3 4]]]");
  EXPECT_EQ(to_string(counting({1001}, DType::int32)), "[   1    2    3 ...  999 1000 1001]");
  EXPECT_EQ(to_string(HostTensor({2}, {true, false})), "[ True False]");
  EXPECT_EQ(to_string(counting({})), "1.0");
  EXPECT_EQ(to_string(counting({0, 3})), "[]");
  EXPECT_THAT(to_string(counting({20})), HasSubstr(" 17. 18.\n 19. 20.]"));
}

}  // namespace
}  // namespace lockstep::test
