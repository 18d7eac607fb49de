// What the files of --input become.

#include <lockstep/model_inputs.h>

#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

class GivenInputs : public Cli {
 protected:
  static constexpr int uint16 = 4;
  static constexpr int float64 = 11;

  static void SetUpTestSuite() {
    files.emplace();
    const std::string line = fmt::format("cd '{}' && {} -B '{}/tools/tests/write_inputs.py'",
                                         files->path(), LOCKSTEP_PYTHON, LOCKSTEP_SOURCE);
    ASSERT_EQ(std::system(line.c_str()), 0);
  }
  static void TearDownTestSuite() { files.reset(); }
  static std::string file(const std::string& name) { return *files / name; }

  void write_identity(int type, const Dims& shape) const {
    folder.write("m.onnx",
                 model_bytes(port("input", "x", type, shape) + port("output", "y", type, shape) +
                             node("Identity", {"x"}, "y")));
  }

  int run(const std::string& name, const std::string& more = "") {
    return lockstep("run m.onnx --engine cpu --out o --input " + file(name) + " " + more);
  }
  Numbers result(const std::string& name, const std::string& more = "") {
    EXPECT_EQ(run(name, more), 0) << err;
    return numbers_of(load_npy(folder / "o/output_0.npy"));
  }
  std::string refusal(const std::string& name) {
    EXPECT_EQ(run(name), 2);
    return err;
  }

  static HostTensor grey(const std::string& name, std::optional<Pair> size = {}) {
    return load_picture(file(name), {.size = size, .channels = 1, .scale = {1}});
  }

 private:
  static inline std::optional<TemporaryFolder> files;
};

TEST_F(GivenInputs, APictureIsResizedToAnySize) {
  for (const Pair& size : {Pair{224, 224}, Pair{1, 1}, Pair{7, 1001}, Pair{1001, 3}}) {
    // The grey of (200, 100, 50).
    EXPECT_THAT(numbers_of(grey("plain.png", size)), testing::Each(124));
  }
  // These are Pillow's.
  EXPECT_THAT(numbers_of(grey("ramp.png", Pair{1, 2})), ElementsAre(50, 160));
  EXPECT_THAT(numbers_of(grey("ramp.png", Pair{1, 8})),
              ElementsAre(0, 17.5, 52.5, 87.5, 122.5, 157.5, 192.5, 210));
}

TEST_F(GivenInputs, APictureIsTurnedUpright) {
  const std::vector<Numbers> upright{{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                     {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                     {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (int turn = 1; turn <= 8; ++turn) {
    const HostTensor picture = grey(fmt::format("turn{}.png", turn));
    EXPECT_EQ(picture.shape()[2], turn <= 4 ? 2 : 3) << turn;
    EXPECT_EQ(numbers_of(picture), upright[turn - 1]) << turn;
  }
  const HostTensor photo = grey("turned.jpg");
  EXPECT_THAT(Numbers({photo.at(0), photo.at(15), photo.at(240), photo.at(255)}),
              ElementsAre(160, 0, 240, 80));
}

TEST_F(GivenInputs, APictureKeepsSixteenBits) {
  write_identity(uint16, {1, 1, 1, 2});
  EXPECT_THAT(result("deep.png"), ElementsAre(1000, 1004));
  write_identity(UINT8, {1, 1, 1, 2});
  EXPECT_THAT(result("deep.png"), ElementsAre(4, 4));
  write_identity(FLOAT, {1, 1, 1, 2});
  EXPECT_THAT(result("deep.png"), ElementsAre(1000.0F / 65535, 1004.0F / 65535));
}

TEST_F(GivenInputs, TheMeanAndTheScaleAreRedFirstUnderBgrToo) {
  write_identity(FLOAT, {1, 3, 1, 1});
  EXPECT_THAT(result("plain.png", "--bgr --pixel-mean 100,10,1 --pixel-scale 3,2,1"),
              ElementsAre(49, 180, 300));
}

TEST_F(GivenInputs, APictureHasJustThePixelsOfItsHeader) {
  EXPECT_THAT(numbers_of(grey("surplus.png")), ElementsAre(7));
  EXPECT_THAT(message_of<FileError>([] { grey("cut.jpg"); }), HasSubstr("damaged"));
}

TEST_F(GivenInputs, AnArchiveOverridesADefaultAndMayHoldOtherThings) {
  folder.write("m.onnx",
               model_bytes(port("input", "x", FLOAT, {1}) + port("input", "k", FLOAT, {1}) +
                           port("output", "y", FLOAT, {1}) + node("Sub", {"x", "k"}, "y") +
                           "initializer {name: 'k' data_type: 1 dims: 1 float_data: 1}"));
  EXPECT_THAT(result("both.npz"), ElementsAre(-4));
  EXPECT_THAT(result("more.npz"), ElementsAre(2));
  EXPECT_THAT(result("more.safetensors"), ElementsAre(2));
  EXPECT_THAT(result("more.npz", "--input " + file("k.npz")), ElementsAre(-2));
}

TEST_F(GivenInputs, AWrongShapeIsRefusedFromTheHeader) {
  write_identity(FLOAT, {2, 3});
  for (const char* name : {"long.npy", "long.npz"})
    EXPECT_THAT(refusal(name), HasSubstr("\"x\" must be float32[2,3], not float32[134217728]"));
  EXPECT_THAT(result("fortran.npy"), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_F(GivenInputs, SixtyFourBitsAreNeverNarrowedUnasked) {
  write_identity(float64, {1});
  EXPECT_THAT(result("exact.npy"), ElementsAre(1700000000));
  const auto comes_back = [&](const std::string& name) {
    return run(name) == 0 && read_file(folder / "o/output_0.npy") == read_file(file(name));
  };
  EXPECT_TRUE(comes_back("inexact.npy")) << err;
  write_identity(FLOAT, {1});
  EXPECT_THAT(result("inexact.npy"), ElementsAre(1700000000));
  EXPECT_THAT(refusal("huge.npy"), HasSubstr("beyond float32"));
  write_identity(INT64, {1});
  EXPECT_TRUE(comes_back("wide.npy")) << err;
  write_identity(INT32, {1});
  EXPECT_THAT(refusal("wide.npy"), HasSubstr("4294967297 is not an int32"));
}

}  // namespace
}  // namespace lockstep::test
