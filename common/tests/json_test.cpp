#include "common/formats/json.h"

#include "common/tests/support.h"

namespace lockstep::test {
namespace {

using namespace std::string_literals;

std::string plain(const std::string& bytes) { return compact_json(parse_json(decode_text(bytes))); }

TEST(Json, IsReadAsPeopleWriteIt) {
  EXPECT_EQ(plain("# a\r[1, // b\r\"#//\", /* c */ NaN, -Infinity, {\"k\": 2,},]"),
            R"([1, "#//", "NaN", "-Infinity", {"k": 2}])");
}

TEST(Json, IsDecodedFromEitherUtf16WithOrWithoutAMark) {
  for (const std::string& bytes : {"\xff\xfe[\0\"\0\xe9\0\"\0]\0"s, "[\0\"\0\xe9\0\"\0]\0"s,
                                   "\xfe\xff\0[\0\"\0\xe9\0\"\0]"s, "\xef\xbb\xbf[\"\xc3\xa9\"]"s})
    EXPECT_EQ(plain(bytes), "[\"\xc3\xa9\"]");
}

TEST(Json, KeepsEveryDigit) {
  EXPECT_EQ(plain("[0.1, 5e-324, 1e-400, 1.7976931348623157e308, -0.0]"),
            "[0.1, 5e-324, 0, 1.7976931348623157e+308, -0.0]");
}

TEST(Json, IsRefusedWithTheLineAndTheCause) {
  const auto refusal = [](const std::string& bytes) { return message_of([&] { plain(bytes); }); };
  EXPECT_THAT(refusal("{\"a\": 1,\r\n\"a\": 2}"),
              HasSubstr(R"(line 2: the key "a" is used twice)"));
  EXPECT_THAT(refusal("[1,\n\n2 3]"), HasSubstr("line 3: broken JSON"));
  EXPECT_THAT(refusal("[10, 20]\0[2]"s), HasSubstr("NUL"));
  EXPECT_THAT(refusal("[\"\xe9\"]"), HasSubstr("encoding"));
  EXPECT_THAT(refusal(std::string(100, '[')), HasSubstr("nested more than 64 deep"));
  EXPECT_THAT(refusal(" // nothing\n"), HasSubstr("empty"));
}

TEST(Json, GoesOnAfterABrokenLine) {
  std::vector<std::string> lines;
  for_each_json_line("[1]\n\n[2,\n[3]\n{\"a\" 4}\n[5] # five\n", [&](const JsonLine& line) {
    lines.push_back(std::to_string(line.number) +
                    (line.error.empty() ? compact_json(line.value) : "!"));
  });
  EXPECT_THAT(lines, ElementsAre("1[1]", "3!", "4[3]", "5!", "6[5]"));
}

TEST(Json, GoesOnAfterABracketThatIsAloneOnItsLine) {
  std::vector<std::int64_t> broken;
  int sound = 0;
  for_each_json_line("{\n[2]\n/*\n[4]\n*/ [5] oops\n[6]", [&](const JsonLine& line) {
    line.error.empty() ? void(++sound) : broken.push_back(line.number);
  });
  EXPECT_THAT(broken, ElementsAre(1, 5));
  EXPECT_EQ(sound, 3);
}

TEST(Json, KeepsOnOneLineWhatFits) {
  const Value value = parse_json(R"({"a": [{"b": null}, {"c": true}], "d": {}, "e": [1, 2]})");
  EXPECT_EQ(pretty_json(value, 20), R"({
  "a": [
    {"b": null},
    {"c": true}
  ],
  "d": {},
  "e": [1, 2]
}
)");
}

TEST(Json, IsValidWhateverBytesAStringHolds) {
  EXPECT_EQ(compact_json("a\"\n\xc3\xa9"), "\"a\\\"\\n\xc3\xa9\"");
  EXPECT_EQ(parse_json(compact_json("a\xe2\x82")), Value(R"(a\xe2\x82)"));
}

}  // namespace
}  // namespace lockstep::test
