#include "fuzz/case/case_files.h"
#include "fuzz/reference/entry.h"
#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

const std::string clean = R"({"lockstep": 1, "name": "größe",
"inputs": {"x": {"shape": [3], "data": [1, "NaN", "-Infinity"]}},
"steps": [{"out": "y", "op": "sum", "in": ["x"], "attrs": {"axes": [0]}}]})";

class CaseFiles : public testing::Test {
 protected:
  LoadedCases load(const std::string& text, const char* name = "case.json") {
    return load_cases({folder.write(name, text)}, [](const Case& read) { check_work(read.graph); });
  }
  Value meaning_of(const std::string& text) {
    return case_to_json(load(text).cases.at(0).test_case);
  }
  std::string error_with(const std::string& from, const std::string& to) {
    return load(replaced(clean, from, to)).errors.at(0);
  }

  TemporaryFolder folder;
};

Numbers values_of(const std::string& input) {
  return numbers_of(
      *parse_case(R"("steps": [], "inputs": {"x": )" + input + "}").graph.inputs()[0].values());
}

TEST(Inputs, ComeFromEverySource) {
  EXPECT_THAT(values_of(R"({"shape": [2, 1], "data": [[1], [2]]})"), ElementsAre(1, 2));
  EXPECT_THAT(values_of(R"({"shape": [2], "dtype": "bool", "data": [true, 0]})"),
              ElementsAre(1, 0));
  EXPECT_THAT(values_of(R"({"shape": [2], "fill": "Infinity"})"), ElementsAre(inf, inf));
  EXPECT_THAT(values_of(R"({"shape": [3], "ramp": {"step": -2}})"), ElementsAre(1, -1, -3));
}

TEST(Inputs, AreRandomBySplitMix64) {
  // The algorithm's first outputs for seed 0 are 0xe220a839..., 0x6e789e6a... and 0x06c45d18...
  EXPECT_THAT(
      values_of(
          R"({"shape": [3], "dtype": "int32", "random": {"seed": 0, "low": 0, "high": 65535}})"),
      ElementsAre(0xe220, 0x6e78, 0x06c4));
}

TEST_F(CaseFiles, FindAnNpyBesideThem) {
  save_npy(folder / "x.npy", counting({2, 2}, DType::int32));
  const LoadedCases loaded =
      load(R"({"lockstep": 1, "inputs": {"x": {"file": "x.npy"}}, "steps": []})");
  EXPECT_EQ(*loaded.cases.at(0).test_case.graph.inputs()[0].values(),
            counting({2, 2}, DType::int32));
}

TEST_F(CaseFiles, KeepEveryDigitOfAnAnswerInFloat64) {
  const auto bits = std::bit_cast<std::array<char, 8>>(16'777'217.0);
  folder.write("y.npy", replaced(encode_npy(counting({})), "<f4", "<f8").substr(0, 128) +
                            std::string(bits.begin(), bits.end()));
  const Case test_case =
      load(replaced(clean, "\"steps\"", R"("expect": {"y": {"file": "y.npy"}}, "steps")"))
          .cases.at(0)
          .test_case;
  EXPECT_THAT(test_case.expect.answers.at("y").values, ElementsAre(16'777'217));
}

TEST_F(CaseFiles, AreRefusedByTheHeadersOfTheirNpyFiles) {
  folder.write("x.npy", replaced(encode_npy(counting({1})), "(1,), }        ", "(300000000,), }"));
  EXPECT_THAT(load(R"({"lockstep": 1, "inputs": {"x": {"file": "x.npy"}}, "steps": []})").errors,
              ElementsAre(HasSubstr("x.npy: float32[300000000] is above a case's limit")));
}

TEST_F(CaseFiles, AreFoundBehindLinksOnceAndNeverPassedOverForBeingEmpty) {
  const TemporaryFolder elsewhere;
  elsewhere.write("a.json", clean);
  std::filesystem::create_symlink(elsewhere.path(), folder / "link");
  std::filesystem::create_symlink(folder.path(), folder / "loop");
  folder.write("empty.jsonl", "");
  const LoadedCases loaded = load_cases({folder.path()});
  EXPECT_EQ(loaded.cases.size(), 1);
  EXPECT_THAT(loaded.errors, ElementsAre(HasSubstr("empty.jsonl: the file is empty")));
}

TEST_F(CaseFiles, HaveCommentsThatSpanLines) {
  const std::string line = replaced(clean, "\n", " ") + "\n";
  const LoadedCases loaded = load("/*\n" + line + "*/\n{\"unclosed\n# \"\r" + line, "many.jsonl");
  EXPECT_EQ(loaded.cases.size(), 1);
  EXPECT_THAT(loaded.errors, ElementsAre(HasSubstr("many.jsonl: line 4")));
  EXPECT_EQ(load("// one\n{ // two\n" + clean.substr(1), "one.jsonl").cases.size(), 1);
}

TEST_F(CaseFiles, MeanTheSameHoweverTheyWereSaved) {
  const Value wanted = meaning_of(clean);
  EXPECT_EQ(meaning_of("\xef\xbb\xbf" + replaced(clean, "\n", "\r\n\r\n")), wanted);
  EXPECT_EQ(meaning_of("// first\n" + replaced(clean, "\n", " /* more */\n")), wanted);
  EXPECT_EQ(meaning_of(replaced(clean, "]", ",]")), wanted);
  EXPECT_EQ(meaning_of(replaced(replaced(clean, "\"NaN\"", "NaN"), "[3]", "[3.0]")), wanted);
  std::string utf16 = "\xff\xfe";
  for (const char letter : replaced(clean, "öß", "\xf6\xdf")) utf16 += {letter, 0};
  EXPECT_EQ(meaning_of(utf16), wanted);
}

TEST_F(CaseFiles, AreRefusedWithThePlaceAndTheCause) {
  EXPECT_THAT(error_with("\"steps\":", "\"steps\""), HasSubstr("case.json: line 3: broken JSON"));
  EXPECT_THAT(error_with("\"shape\"", "\"shpae\""),
              HasSubstr(R"(inputs: "x": unknown key "shpae"; did)"));
  EXPECT_THAT(error_with("\"sum\"", "\"summ\""), HasSubstr(R"(step 1: unknown op "summ")"));
  EXPECT_THAT(error_with("\"axes\"", "\"axis\""), HasSubstr("unknown attribute"));
  EXPECT_THAT(error_with("[0]", "[1]"), HasSubstr("sum(float32[3]): axis 1 is out of range"));
  EXPECT_THAT(error_with("[3]", "[4]"), HasSubstr("needs 4 values, not 3"));
  EXPECT_THAT(error_with("[\"x\"]", "[\"z\"]"), HasSubstr(R"(unknown name "z")"));
  EXPECT_THAT(error_with("\"y\"", "\"x\""), HasSubstr("used twice"));
  EXPECT_THAT(error_with("[{", R"([{"op": "dispose", "in": ["x"]}, {)"),
              HasSubstr("after dispose"));
  EXPECT_THAT(error_with("\"lockstep\": 1", "\"lockstep\": 2"), HasSubstr("reads format 1"));
  EXPECT_THAT(load(std::string(100'000, '[')).errors.at(0), HasSubstr("nested more than 64 deep"));
  EXPECT_THAT(load("[]").errors.at(0), HasSubstr("no cases found"));
}

TEST_F(CaseFiles, KeepTheirSoundLinesBesideABrokenOne) {
  const std::string line = replaced(clean, "\n", " ") + "\n";
  const LoadedCases loaded = load(line + "\n{oops\n" + line, "many.jsonl");
  EXPECT_EQ(loaded.cases.size(), 2);
  EXPECT_THAT(loaded.errors, ElementsAre(HasSubstr("many.jsonl: line 3")));
}

TEST_F(CaseFiles, MayBeOneDocumentUnderTheNameOfLines) {
  EXPECT_EQ(load("[\n" + clean + ",\n" + clean + "\n]", "array.jsonl").cases.size(), 2);
}

TEST_F(CaseFiles, AreRefusedPastEachLimit) {
  const auto error_for = [&](const std::string& shape, const std::string& step, int times) {
    std::string steps;
    for (int i = 0; i < times; ++i) steps += replaced(step, "#", std::to_string(i)) + ",";
    return load(R"({"lockstep": 1, "inputs": {"x": {"fill": 1, "shape": )" + shape +
                R"(}}, "steps": [)" + steps + "]}")
        .errors.at(0);
  };
  const std::string neg = R"({"out": "y#", "op": "neg", "in": ["x"]})";
  EXPECT_THAT(error_for("[100000, 100000, 100000]", neg, 1), HasSubstr("elements a tensor"));
  EXPECT_THAT(error_for("[16384, 16384]", neg, 4), HasSubstr("step 4: the tensors so far"));
  EXPECT_THAT(error_for("[1]", neg, 10'001), HasSubstr("10001 steps are above"));
  EXPECT_THAT(error_for("[8192, 8192]", R"({"out": "y", "op": "matmul", "in": ["x", "x"]})", 1),
              HasSubstr("5.5e+11 terms"));
  EXPECT_THAT(
      error_for(
          "[1, 100, 100, 1]",
          R"({"out": "y", "op": "max_pool", "in": ["x"], "attrs": {"window": [1e4, 1e4], "padding": "same"}})",
          1),
      HasSubstr("1e+12 terms"));

  std::filesystem::resize_file(folder.write("huge.json", ""), 300 << 20);
  EXPECT_THAT(load_cases({folder / "huge.json"}).errors.at(0), HasSubstr("limit of 256 MiB"));
  EXPECT_THAT(error_with(R"("data": [1, "NaN", "-Infinity"])", R"("file": "/dev/zero")"),
              HasSubstr("not a regular file"));
}

TEST(FileNames, CannotLeaveTheirFolder) { EXPECT_EQ(file_name_for("../a b"), "%2E.%2Fa%20b"); }

}  // namespace
}  // namespace lockstep::test
