#include <thread>

#include "engine_gl/tests/support.h"

namespace lockstep::test {
namespace {

using gl::ProgramBinary;
using gl::ProgramStore;

class Store : public testing::Test {
 protected:
  std::vector<std::string> files() const {
    std::vector<std::string> paths;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
      paths.push_back(entry.path());
    return paths;
  }

  TemporaryFolder folder;
  ProgramStore store{folder.path(), "driver 1"};
  const ProgramBinary binary{7, std::string("a\n\0b", 4)};
};

TEST_F(Store, IsKeyedBySourceAndDriver) {
  store.save("source", binary);
  EXPECT_EQ(store.load("source"), binary);
  EXPECT_FALSE(store.load("another source"));
  EXPECT_FALSE(ProgramStore(folder.path(), "driver 2").load("source"));
}

TEST_F(Store, MissesOnAnyDamage) {
  store.save("source", binary);
  const std::string path = files().at(0);
  const std::string whole = read_file(path);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      write_file(path, damaged);
      EXPECT_FALSE(store.load("source")) << at;
    }
  }
}

TEST_F(Store, IsWholeUnderConcurrentWriters) {
  store.save("source", binary);
  const auto write = [&] {
    ProgramStore own(folder.path(), "driver 1");
    for (int i = 0; i < 200; ++i) own.save("source", binary);
  };
  const std::jthread first(write);
  const std::jthread second(write);
  for (int i = 0; i < 200; ++i) ASSERT_EQ(store.load("source"), binary);
}

TEST_F(Store, StaysBoundedAndLeavesOtherFilesAlone) {
  folder.write("notes.txt", "mine");
  ProgramStore small(folder.path(), "driver 1", 3);
  for (int i = 0; i < 10; ++i) small.save(std::to_string(i), binary);
  EXPECT_EQ(files().size(), 4);
  EXPECT_EQ(read_file(folder / "notes.txt"), "mine");
}

TEST_F(Store, GivesUpQuietlyWhereItCannotWrite) {
  ProgramStore blocked(folder.write("a file", "") + "/below", "driver 1");
  blocked.save("source", binary);
  EXPECT_FALSE(blocked.is_on());
}

TEST_F(Store, SparesTheCompilerUnlessTheDriverRefusesTheBinary) {
  const auto device = open_gl_device();
  gl::GlApi& driver = device->context().functions();
  static int links = 0;
  static const auto real_link = driver.LinkProgram;
  driver.LinkProgram = [](GLuint program) {
    ++links;
    real_link(program);
  };
  const gl::ShaderSpec spec{.kernel = "fill", .output = gl::Lane::bits, .compute = true};
  const auto links_after_building = [&] {
    const gl::Context::Visit visit(device->context());
    const gl::Program program(device->context(), spec, store);
    return links;
  };
  EXPECT_EQ(links_after_building(), 1);
  EXPECT_EQ(links_after_building(), 1);
  store.save(gl::shader_source(spec), binary);
  EXPECT_EQ(links_after_building(), 2);
}

}  // namespace
}  // namespace lockstep::test
