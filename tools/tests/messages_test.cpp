// What the command prints must make sense to someone who has never seen lockstep.

#include "fuzz/report/conversion.h"
#include "fuzz/report/render.h"
#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::Not;

using Messages = Cli;

constexpr std::array commands{"fuzz",  "check",   "shrink",   "diff",    "precision",
                              "run",   "qualify", "accuracy", "compare", "merge",
                              "bench", "tune",    "info",     "ops"};

TEST_F(Messages, OfAPassAreFewAndVerboseHasTheRest) {
  write_case("a.json");
  ASSERT_EQ(lockstep("fuzz --seed 1 --cases 20 --ops relu --json shard.json"), 0) << err;
  for (const auto& [command, most_lines] : {std::pair<std::string, std::size_t>{"check a.json", 4},
                                            {"check " LOCKSTEP_SOURCE "/examples/colours.onnx", 4},
                                            {"fuzz --seed 1 --cases 20 --ops relu", 8},
                                            {"merge shard.json", 7},
                                            {"accuracy --engines cpu --filter '*s*'", 12}}) {
    ASSERT_EQ(lockstep(command), 0) << err;
    EXPECT_LE(lines_of(out).size(), most_lines) << out;
    EXPECT_THAT(out, AllOf(HasSubstr("devices"), EndsWith(" passed, 0 failed, 0 skipped\n")));
    const std::string brief = out;
    ASSERT_EQ(lockstep(command + " --verbose"), 0) << err;
    for (const char* detail : {"edge cases", "error bound too wide", "worst error", "no leak"}) {
      EXPECT_THAT(brief, Not(HasSubstr(detail))) << command;
      EXPECT_THAT(out, HasSubstr(detail)) << command;
    }
    EXPECT_THAT(out, EndsWith(" passed, 0 failed, 0 skipped\n"));
  }
}

TEST(Summary, ShowsWhatLimitsAPassWithoutVerbose) {
  fuzz::Record record{.engines = {{.name = "mine"}}, .plan = fuzz::Plan{1, {"relu", "tanh"}}};
  record.accepted = {{.engine = "mine", .step = 1, .op = "exp"}};
  record.tally = {.passed = 90, .skipped = 2, .known = 1, .steps = 100};
  record.tally.skips = {{"too large", 2}};
  record.tally.unproven = {{"prod", 3}};
  record.tally.statistical = {{"matmul", 4}};
  record.tally.engines["mine"] = {.checks = 100, .ops = {{"relu", 1}}};
  const std::string text = summarise(record);
  for (const char* limit :
       {"not tested  on mine: tanh", "3 of 100 steps could not be judged right or wrong: prod 3",
        "4 of 100 steps are not proved", "2 cases: too large", "1 case: mine is wrong at step 1",
        "memory leaks, since"})
    EXPECT_THAT(text, HasSubstr(limit));
}

TEST(NextStep, FollowsEachKindOfFinding) {
  using fuzz::Fault;
  for (const auto& [kind, advice] : {std::pair{Fault::value, "replay"},
                                     {Fault::shape, "shape or dtype"},
                                     {Fault::memory, "leaks"},
                                     {Fault::error, "fix what the error names"},
                                     {Fault::crash, "LOCKSTEP_LAUNCHER"},
                                     {Fault::timeout, "--timeout"},
                                     {Fault::drift, "--update-baseline"}}) {
    const fuzz::Finding finding{.kind = kind, .replay = "lockstep check a.json"};
    EXPECT_THAT(describe(finding),
                ContainsRegex(fmt::format("replay: lockstep check a.json\n  next: .*{}", advice)));
  }
  const fuzz::Finding overflow{.cause = fuzz::Cause::overflow, .file = "a.json", .replay = "x"};
  EXPECT_THAT(describe(overflow), HasSubstr("next: run `lockstep precision a.json`"));
  // A stored report may hold anything in place of a case.
  const fuzz::Finding unsaved{.shrunk = Dict{{"steps", 1}}};
  EXPECT_THAT(describe(unsaved), HasSubstr("next: save the case above"));
}

TEST(NextStep, FollowsWhatIsNoPassEither) {
  fuzz::Record record{.now_passing = {"{}"}};
  record.verdicts = {{.unproven = {{.step = 1, .op = "prod"}}}, {.losses = {{}}, .file = "m.onnx"}};
  EXPECT_THAT(summarise(record), AllOf(HasSubstr("next: give the step other input values"),
                                       HasSubstr("next: run `lockstep precision m.onnx`"),
                                       HasSubstr("next: remove it from the --known file")));
}

TEST(NextStep, FollowsTheFindingsOfDiffAndPrecision) {
  using fuzz::ConversionCause;
  for (const auto& [cause, advice] : {std::pair{ConversionCause::slip, "the converter"},
                                      {ConversionCause::engine, "lockstep check"},
                                      {ConversionCause::rounding, "--tolerance"}}) {
    const fuzz::ConversionRecord record{.failures = {{.cause = cause}}};
    EXPECT_THAT(summarise(record), ContainsRegex(fmt::format("\nnext .*{}", advice)));
  }
  fuzz::PrecisionRecord record;
  EXPECT_THAT(summarise(record), Not(HasSubstr("next")));
  record.keep_float32 = {"norm"};
  EXPECT_THAT(summarise(record), ContainsRegex("\nnext .*--out"));
  record.verified_error = 1e9;
  EXPECT_THAT(summarise(record), ContainsRegex("\nnext .*--narrow-sums"));
}

TEST_F(Messages, OfAFindingShowItsCaseAndCommandsThatWork) {
  write_case("a.json", wrong_answer);
  ASSERT_EQ(lockstep("check a.json --engines cpu"), 1) << err;
  const std::string shrink = "shrink a.json --engines=cpu --out small.json";
  EXPECT_THAT(out, AllOf(HasSubstr("  input: x = float32[2] {-1, 2}\n  step 1: y = relu(x)\n"),
                         HasSubstr("  shrink: lockstep " + shrink + "\n")));
  ASSERT_EQ(lockstep(shrink), 1) << err;
  EXPECT_THAT(out, HasSubstr("step 1: y = relu(x)\n"));

  // `shrink` would refuse a file with two cases.
  const std::string one = read_file(folder / "a.json");
  folder.write("two.json", "[" + one + "," + one + "]");
  ASSERT_EQ(lockstep("check two.json --engines cpu"), 1) << err;
  EXPECT_THAT(out, Not(HasSubstr("shrink:")));
}

TEST_F(Messages, OfErrorsSayWhatToDo) {
  write_case("a.json");
  for (const auto& [command, status, advice] :
       std::vector<std::tuple<std::string, int, std::string>>{
           {"fuz", 2, "did you mean \"fuzz\"?"},
           {"fuzz --sed 1", 2, "did you mean \"--seed\"? See `lockstep fuzz --help`"},
           {"fuzz --set foo=1", 2, "`lockstep info` lists"},
           {"fuzz --filter zzz", 2, "`lockstep ops` lists"},
           {"merge a.json", 2, "--json"},
           {"check a.json --device 'no such GPU'", 3, "choose one of these"},
           {"check a.json --engines exec:false", 3, "run that command by hand"}}) {
    EXPECT_EQ(lockstep(command), status) << command;
    EXPECT_THAT(err, HasSubstr(advice));
  }
}

TEST_F(Messages, OfHelpHaveExamplesAndNamedValues) {
  ASSERT_EQ(lockstep("--help"), 0);
  const std::string overview = out;
  EXPECT_THAT(overview, HasSubstr("Exit status:"));
  for (const std::string command : commands) {
    EXPECT_THAT(overview, HasSubstr("\n  " + command + " "));
    ASSERT_EQ(lockstep(command + " --help"), 0);
    EXPECT_THAT(out, AllOf(HasSubstr("Examples:\n  lockstep " + command), HasSubstr("--json FILE"),
                           Not(ContainsRegex("TEXT|FLOAT|Excludes|Needs:|docs/"))));
    for (const std::string_view line : lines_of(out)) EXPECT_LE(line.size(), 100U) << line;
  }
}

TEST_F(Messages, OfInfoExplainEverySetting) {
  ASSERT_EQ(lockstep("info --json info.json"), 0) << err;
  const Dict info = json("info.json");
  for (const auto& [name, value] : info.at("settings").as_dict())
    EXPECT_THAT(out, ContainsRegex("\n  " + name + "=[^ \n]* +[A-Za-z0-9]"));
}

}  // namespace
}  // namespace lockstep::test
