#include "common/base/text.h"
#include "common/tests/support.h"

namespace lockstep::test {
namespace {

using namespace std::string_literals;

std::string npy_with(const std::string& header, const std::string& data, char version = 1) {
  const std::string length = {static_cast<char>(header.size()), 0, 0, 0};
  return "\x93NUMPY"s + version + '\0' + length.substr(0, version == 1 ? 2 : 4) + header + data;
}

std::string header_of(const char* type, const char* shape, const char* fortran = "False") {
  return fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type, fortran,
                     shape);
}

TEST(Npy, KeepsEveryDtypeAndRank) {
  for (const HostTensor& tensor :
       {HostTensor({2, 2}, {nan, -inf, -0.0F, 1e-40F}), HostTensor({}, {INT32_MIN}),
        HostTensor({3}, {true, false, true}), counting({2, 0, 3})}) {
    EXPECT_EQ(decode_npy(encode_npy(tensor)), tensor) << to_string(tensor.spec());
  }
}

TEST(Npy, IsWrittenAsNumPyWritesIt) {
  const std::string bytes = encode_npy(HostTensor({1}, {1.0F}));
  EXPECT_EQ(bytes.substr(10, 57), "{'descr': '<f4', 'fortran_order': False, 'shape': (1,), }");
  EXPECT_EQ(bytes.substr(127), "\n\0\0\x80\x3f"s);
}

TEST(Npy, ReadsOtherVersionsOrdersAndWidths) {
  const std::string big_endian = npy_with(header_of(">f8", "()"), "\x40\x04\0\0\0\0\0\0"s, 3);
  EXPECT_EQ(decode_npy(big_endian), HostTensor({}, {2.5F}));
  const std::string fortran = npy_with(header_of("|i1", "(2, 3)", "True"), "\1\4\2\5\3\xfa", 2);
  EXPECT_EQ(decode_npy(fortran), HostTensor({2, 3}, {1, 2, 3, 4, 5, -6}));
}

TEST(Npy, RefusesWhatItCannotHoldOrRead) {
  const auto refusal = [](const std::string& bytes) {
    return message_of([&] { decode_npy(bytes); });
  };
  EXPECT_THAT(refusal(npy_with(header_of("<i8", "()"), "\0\0\0\0\1\0\0\0"s)),
              HasSubstr("4294967296 is not an int32"));
  EXPECT_THAT(refusal(npy_with(header_of("<c8", "()"), "12345678")), HasSubstr("element type"));
  EXPECT_THAT(refusal(npy_with(header_of("<f4", "(100000, 100000)"), "")), HasSubstr("file has 0"));
  const std::string whole = encode_npy(counting({3}));
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THROW(decode_npy(whole.substr(0, length)), InvalidArgument) << length;
  }
}

TEST(Files, NameThePathAndTheCause) {
  const TemporaryFolder folder;
  EXPECT_THAT(message_of<FileError>([&] { load_npy(folder / "gone.npy"); }),
              HasSubstr("gone.npy: cannot read: No such file"));
  EXPECT_THAT(message_of<FileError>([&] { load_npy(folder.write("text.npy", "hello")); }),
              HasSubstr("text.npy: this is not a .npy file"));
  EXPECT_THAT(message_of<FileError>([&] { write_file(folder / "no/folder", ""); }),
              HasSubstr("cannot write"));
}

TEST(Text, CannotDriveATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b\xff"), R"(a\x1b[2J\x0a\xc2\x9b\xff)");
  EXPECT_EQ(printable("größe {} 行列"), "größe {} 行列");
}

TEST(Files, AreReplacedWholeBehindALinkAndKeepTheirPermissions) {
  namespace fs = std::filesystem;
  const TemporaryFolder folder;
  fs::permissions(folder.write("real", "old"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", folder / "link");
  fs::create_hard_link(folder / "real", folder / "as it was");
  write_file(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "real"), "new");
  EXPECT_EQ(read_file(folder / "as it was"), "old");
  EXPECT_EQ(fs::status(folder / "real").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace
}  // namespace lockstep::test
