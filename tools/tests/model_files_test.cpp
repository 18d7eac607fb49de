// The files that a model's inputs come in.

#include <lockstep/model_inputs.h>

#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

using InputFiles = Cli;

TEST_F(InputFiles, OfNumPyMayBeArchivesOrHoldBrainFloats) {
  folder.write("make.py", R"(import numpy as n
n.savez('plain', a=[1, 2], b=[[0.5]])
n.savez_compressed('small', a=n.arange(1000.0))
n.save('brain', n.array([0x3fc0, 0xc040], 'u2').view('V2'))
)");
  ASSERT_EQ(shell(LOCKSTEP_PYTHON " make.py"), 0) << err;
  const auto plain = load_npz(folder / "plain.npz");
  EXPECT_EQ(plain.at("a"), HostTensor({2}, {1, 2}));
  EXPECT_EQ(plain.at("b"), HostTensor({1, 1}, {0.5F}));
  EXPECT_EQ(load_npz(folder / "small.npz").at("a").at(999), 999);
  EXPECT_THAT(numbers_of(load_npy(folder / "brain.npy")), ElementsAre(1.5, -3));

  std::string bytes = read_file(folder / "plain.npz");
  EXPECT_THAT(
      message_of<FileError>([&] { load_npz(folder.write("cut.npz", bytes.substr(0, 300))); }),
      HasSubstr("cut short"));
  bytes[bytes.find("NUMPY") + 127] ^= 1;
  EXPECT_THAT(message_of<FileError>([&] { load_npz(folder.write("bad.npz", bytes)); }),
              HasSubstr("damaged"));
}

TEST(Safetensors, MayHoldEightBitFloats) {
  const auto read = [](const std::string& dtype) {
    const std::string header =
        R"({"t":{"dtype":")" + dtype + R"(","shape":[3],"data_offsets":[0,3]}})";
    const std::string length =
        std::string(1, static_cast<char>(header.size())) + std::string(7, '\0');
    return numbers_of(decode_safetensors(length + header + "\x01\x7b\xc0").tensors.at("t"));
  };
  EXPECT_THAT(read("F8_E4M3"), ElementsAre(0x1p-9, 352, -2));
  EXPECT_THAT(read("F8_E4M3FNUZ"), ElementsAre(0x1p-10, 176, -1));
  EXPECT_THAT(read("F8_E5M2"), ElementsAre(0x1p-16, 57344, -2));
  EXPECT_THAT(read("F8_E5M2FNUZ"), ElementsAre(0x1p-17, 28672, -1));
  EXPECT_THAT(read("F8_E8M0"), ElementsAre(0x1p-126, 0x1p-4, 0x1p65));
}

TEST_F(InputFiles, MayBePictures) {
  // Its rows go from (40, 90, 230) at the top to (102, 152, 230), 32 of them.
  const std::string sky = LOCKSTEP_SOURCE "/examples/sky.png";
  const HostTensor plain = load_picture(sky, {.scale = {1}, .layout = Layout::nhwc});
  EXPECT_EQ(plain.shape(), Shape({1, 32, 48, 3}));
  EXPECT_THAT(Numbers({plain.at(0), plain.at(1), plain.at(2)}), ElementsAre(40, 90, 230));
  const HostTensor small =
      load_picture(sky, {.size = Pair{1, 1}, .bgr = true, .mean = {30, 21, 1}, .scale = {0.1}});
  EXPECT_THAT(numbers_of(small), testing::Pointwise(testing::DoubleNear(0.01), Numbers{20, 10, 7}));
  EXPECT_THAT(message_of<FileError>(
                  [&] { load_picture(folder.write("cut.png", read_file(sky).substr(0, 60))); }),
              HasSubstr("damaged"));
}

}  // namespace
}  // namespace lockstep::test
