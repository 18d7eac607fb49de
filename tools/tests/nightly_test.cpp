// A campaign as CI runs it: it must hide nothing, and lose nothing.

#include <unistd.h>

#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

using testing::Not;

class Nightly : public Cli {
 protected:
  /// `--engines` for an adapter with just these ops, and with a fault in Python.
  std::string kernel(const std::string& fault,
                     const std::string& declared = R"("ops": {"exp": {}})") const {
    folder.write("fault.txt", fault);
    folder.write("declared.txt", "{" + declared + "}");
    return " --engines 'exec:" LOCKSTEP_PYTHON " " LOCKSTEP_SOURCE
           "/tools/tests/kernel_adapter.py'";
  }
  int night(int seed, const std::string& fault, const std::string& more = "") {
    return lockstep(
        fmt::format(
            "fuzz --seed {0} --cases 60 --jobs 1 --json {0}.json --junit r.xml --html r.html {1}",
            seed, more) +
        kernel(fault));
  }
  std::string text(const std::string& name) const { return read_file(folder / name); }
  std::size_t length_of(const std::string& report, const char* key) const {
    return json(report).at(key).as_list().size();
  }
  std::int64_t count(const std::string& report, const char* key) const {
    return json(report).at("summary").as_dict().at(key).as_integer();
  }

  const std::string slight = "if x.size > 2: y.flat[-1] *= np.float32(0.9999)";
};

TEST_F(Nightly, TheOpeningReachesEveryOpPathAndEdgeButTheLargest) {
  ASSERT_EQ(lockstep("fuzz --seed 12 --cases 520 --json r.json"), 0) << out;
  for (const auto& [engine, coverage] : Dict(json("r.json").at("coverage").as_dict())) {
    const Dict& missed = coverage.as_dict().at("never_reached").as_dict();
    EXPECT_EQ(missed.at("ops"), Value(List())) << engine;
    EXPECT_EQ(missed.at("paths"), Value(List())) << engine;
    EXPECT_EQ(missed.at("edges"), Value(List{"above 2^24 elements"})) << engine;
  }
}

TEST_F(Nightly, EachReportServesAsTheNextNightsKnownFaultsUntilTheFix) {
  ASSERT_EQ(night(1, slight), 1) << out << err;
  for (const int seed : {2, 3}) {
    EXPECT_EQ(night(seed, slight, fmt::format("--known {}.json", seed - 1)), 0) << out;
    EXPECT_EQ(length_of(fmt::format("{}.json", seed), "accepted"), 1);
  }
  EXPECT_THAT(text("r.xml"), HasSubstr(R"(<skipped message="a known failure"/>)"));
  lockstep("diff 1.json 3.json");
  EXPECT_THAT(out, Not(HasSubstr("no longer fails")));
  EXPECT_EQ(lockstep("merge 3.json --json merged.json"), 0);
  EXPECT_EQ(length_of("merged.json", "accepted"), 1);

  EXPECT_EQ(night(4, "", "--known 3.json"), 0);
  EXPECT_THAT(out, HasSubstr("NOW PASSES"));
  EXPECT_EQ(length_of("4.json", "accepted"), 0);
  lockstep("diff 3.json 4.json");
  EXPECT_THAT(out, HasSubstr("no longer fails"));
}

TEST_F(Nightly, AFaultThatIsMendedExcusesNoOtherInItsOp) {
  ASSERT_EQ(night(1, "if x.size == 1: y.flat[-1] += 1"), 1);
  EXPECT_EQ(night(2, slight, "--known 1.json"), 1) << out;
}

TEST_F(Nightly, AKnownFaultExcusesNothingLargerWiderOrElsewhere) {
  ASSERT_EQ(night(1, slight), 1);
  for (const std::string& worse :
       {std::string("y = y * 0 + 7"), std::string("if x.size > 2: y.flat[-1] *= np.float32(0.999)"),
        std::string("if x.size > 2: y *= np.float32(0.9999)"),
        std::string("if x.size > 0: y.flat[-1] *= np.float32(0.9999)"),
        slight + "\nif x.size > 50: y.flat[9] = -5"}) {
    EXPECT_EQ(night(2, worse, "--known 1.json"), 1) << worse << "\n" << out;
  }
  EXPECT_THAT(out, HasSubstr("got -5"));
}

TEST_F(Nightly, AKnownFaultInALoopsTailExcusesNoFaultThatNeedsALargeSize) {
  const std::string tail = "if x.ndim and x.shape[-1] % 8 == 7: y[..., -1] = -1\n";
  const std::string both = tail + "if x.ndim and x.shape[-1] > 300: y[..., -1] = -1";
  ASSERT_EQ(night(1, tail), 1);
  EXPECT_EQ(night(2, tail, "--known 1.json"), 0) << out;
  EXPECT_EQ(night(4, both, "--known 2.json"), 1) << out;
  EXPECT_THAT(out, HasSubstr("unlike the known finding in exp"));
  EXPECT_EQ(lockstep("check findings --filter 'seed 4'" + kernel(tail)), 0) << out;
  EXPECT_EQ(lockstep("fuzz --seed 5 --cases 300 --jobs 1 --known 4.json" + kernel(both)), 0) << out;
}

TEST_F(Nightly, NoOtherEntryExcusesAKnownCaseThatHasBecomeWorse) {
  const std::string large = "if x.ndim and x.shape[-1] > 300: y[..., -1] *= np.float32(0.9999)\n";
  ASSERT_EQ(night(4, large), 1);
  ASSERT_EQ(night(1, "if x.ndim and x.shape[-1] % 8 == 7: y[..., -1] = -1"), 1);
  Dict report = json("4.json");
  report.set("accepted", json("1.json").at("failures"));
  folder.write("both.txt", compact_json(report));
  EXPECT_EQ(lockstep("fuzz --seed 1 --cases 1 --known both.txt" +
                     kernel("if x.ndim and (x.shape[-1] > 300 or x.shape[-1] % 8 == 7): "
                            "y[..., -1] = -1")),
            1)
      << out;
  EXPECT_THAT(out, AllOf(HasSubstr("has become worse"), HasSubstr("not met in this run")));
}

TEST_F(Nightly, ABaselineSaysHowManyStepsHaveWeakBounds) {
  folder.write("a.json", R"({"lockstep": 1,
      "inputs": {"x": {"shape": [8192], "random": {"seed": 1, "low": -1, "high": 1}},
                 "w": {"shape": [8192, 4], "random": {"seed": 2, "low": -1, "high": 1}}},
      "steps": [{"out": "y", "op": "matmul", "in": ["x", "w"]}]})");
  EXPECT_EQ(lockstep("check a.json --engines cpu --baseline b.txt --update-baseline"), 0) << err;
  EXPECT_THAT(out, HasSubstr("1 of 1 checked steps have weak bounds"));
}

TEST_F(Nightly, AKnownFaultOnRareValuesIsNotNewInALargeCase) {
  const std::string rare = "y[(x > 1.5) & (x < 1.51)] = -1";
  ASSERT_EQ(night(1, rare), 1);
  for (const int seed : {2, 3}) EXPECT_EQ(night(seed, rare, "--known 1.json"), 0) << out;
}

TEST_F(Nightly, ShrinkingKeepsTheRemainderThatAFaultNeeds) {
  folder.write("a.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [21847], "fill": 1}},
                             "steps": [{"out": "y", "op": "exp", "in": ["x"]}]})");
  EXPECT_EQ(lockstep("shrink a.json --out b.json" + kernel("if x.size % 8 == 7: y.flat[-1] = 0")),
            1);
  EXPECT_THAT(text("b.json"), HasSubstr(R"("shape": [7])"));
}

TEST_F(Nightly, AnEntryWhoseCapIsExceededDoesNotNowPass) {
  folder.write("list.txt", R"([{"op": "exp", "kind": "value"}])");
  const std::string gross = "if x.size > 2: y.flat[-1] = -5";
  EXPECT_EQ(night(1, gross, "--known list.txt"), 1);
  EXPECT_THAT(out, AllOf(HasSubstr("add `error`"), Not(HasSubstr("NOW PASSES"))));
  EXPECT_EQ(lockstep("check findings --known list.txt" + kernel(gross)), 1);
  EXPECT_THAT(out, HasSubstr("add `error`"));
}

TEST_F(Nightly, AnOpWithAFindingWasTested) {
  EXPECT_EQ(lockstep("fuzz --seed 1 --cases 1" + kernel("raise ValueError")), 1);
  EXPECT_THAT(out, AllOf(HasSubstr("1 of 1 ops"), Not(HasSubstr("not tested"))));
}

TEST_F(Nightly, AKnownFailureOfACheckExcusesNothingWorse) {
  folder.write("a.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [3], "fill": 1}},
                             "steps": [{"out": "y", "op": "exp", "in": ["x"]}]})");
  ASSERT_EQ(lockstep("check a.json --json first.txt" + kernel(slight)), 1);
  // As a release without extents wrote it.
  Dict old = json("first.txt");
  Dict failure = old.at("failures").as_list()[0].as_dict();
  failure.erase("extent");
  old.set("failures", List{failure});
  folder.write("old.txt", compact_json(old));
  for (const std::string known : {"first.txt", "old.txt"}) {
    EXPECT_EQ(lockstep("check a.json --json second.txt --known " + known + kernel(slight)), 0);
    EXPECT_EQ(lockstep("check a.json --known second.txt" + kernel(slight)), 0);
    EXPECT_EQ(lockstep("check a.json --known " + known + kernel("y.flat[-1] = 9")), 1);
  }
}

TEST_F(Nightly, IsNoPassIfMostOfItIsSkippedAndSaysWhy) {
  const std::string partial = R"("ops": {"exp": {"partial": true}}, "memory": {})";
  const std::string fuzz = "fuzz --seed 1 --cases 60 --html r.html";
  EXPECT_EQ(lockstep(fuzz + kernel("if x.size > 3: raise NotImplementedError", partial)), 4);
  EXPECT_THAT(err, testing::ContainsRegex("not a pass: [0-9]+ of 60 cases were skipped"));
  EXPECT_THAT(text("r.html"), HasSubstr("x numpy: not that one"));
  EXPECT_THAT(text("r.html"), Not(HasSubstr("0 bytes")));
  EXPECT_EQ(lockstep(fuzz + kernel("if x.ndim > 3: raise NotImplementedError", partial)), 0);
  EXPECT_THAT(err, HasSubstr("warning: "));
}

TEST_F(Nightly, IsNoPassIfItsOutputIsLostOrItIsTerminated) {
  EXPECT_EQ(shell(fmt::format("('{}' fuzz --cases 9 --engines cpu --junit r.xml >/dev/full)",
                              LOCKSTEP_PROGRAM)),
            2);
  EXPECT_THAT(text("r.xml"), HasSubstr("cannot write to standard output"));
  EXPECT_EQ(shell(fmt::format("('{}' ops >/dev/full)", LOCKSTEP_PROGRAM)), 2);
  EXPECT_EQ(
      lockstep("fuzz --seconds 100 --engines cpu --junit r.xml", "timeout --preserve-status 2"), 4);
  EXPECT_THAT(text("r.xml"), HasSubstr("the run was interrupted"));
}

#ifndef __SANITIZE_ADDRESS__  // Its shadow memory is beyond any such limit.
TEST_F(Nightly, BlamesNoEngineForOurOwnLackOfMemory) {
  folder.write("big.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [40000000], "fill": 1}},
                               "steps": [{"out": "y", "op": "neg", "in": ["x"]}]})");
  EXPECT_EQ(lockstep("check big.json --engines cpu", "ulimit -v 400000;"), 2);
  EXPECT_THAT(err, HasSubstr("lockstep ran out of memory"));
  EXPECT_THAT(out, Not(HasSubstr("is wrong")));
}
#endif

TEST_F(Nightly, IgnoresNoSettingInSilence) {
  EXPECT_EQ(lockstep("fuzz --cases 5 --set storage=f16" + kernel("")), 2);
  EXPECT_THAT(err, HasSubstr("exec.storage"));
  EXPECT_EQ(lockstep("fuzz --cases 5 --set storage=f16 --engines cpu"), 0);
  EXPECT_THAT(err, HasSubstr("--set storage changes nothing in cpu"));
}

TEST_F(Nightly, PrintsAndReportsAFindingThatItCannotSave) {
  // The folder turns into a file once the run has begun.
  EXPECT_EQ(night(1, "open('findings', 'w').close()\n" + slight), 2);
  EXPECT_THAT(out, HasSubstr("unsaved case: {\"lockstep\": 1"));
  EXPECT_THAT(err, HasSubstr("findings: cannot create the folder"));
  EXPECT_EQ(count("1.json", "cases"), 60);
  EXPECT_EQ(length_of("1.json", "failures"), 1);
}

TEST_F(Nightly, ReplacesNoOtherCampaignsFindingAndRepeatsNoneOfItsOwn) {
  for (const char* factor : {"2", "3", "2"})
    ASSERT_EQ(night(1, fmt::format("y = y * np.float32({})", factor)), 1);
  shell("ls findings");
  EXPECT_THAT(out, testing::MatchesRegex("numpy-exp-value-1-0-2.json\nnumpy-exp-value-1-0.json\n|"
                                         "numpy-exp-value-1-0.json\nnumpy-exp-value-1-0-2.json\n"));
}

TEST_F(Nightly, SavesAFindingBeforeItShrinksItAndLeavesNoDraft) {
  // It kills the supervisor on the first try after the finding is saved.
  const std::string killing =
      "import glob, os\ny = y * 2\nif glob.glob('findings/*'): os.kill(int(open('pid').read()), 9)";
  lockstep("fuzz --seed 1 --jobs 1" + kernel(killing), R"(sh -c 'echo $$ >pid; exec "$@"' sh)");
  EXPECT_THAT(out, HasSubstr("saved as findings/numpy-exp-value-1-0-unshrunk.json; shrinking it"));
  EXPECT_EQ(lockstep("check findings" + kernel("y = y * 2")), 1);

  const std::string dead = fmt::format(".{}.lockstep-draft", std::stoi(text("pid")));
  const std::string alive = fmt::format(".{}.lockstep-draft", getpid());
  for (const std::string& name :
       {"findings/a.json" + dead, "1.json" + dead, "1.json" + alive, "mine" + dead})
    folder.write(name, "");
  night(1, "");
  shell("ls *.lockstep-draft findings/*.lockstep-draft");
  EXPECT_EQ(out, "1.json" + alive + "\nmine" + dead + "\n");
}

TEST_F(Nightly, ShrinksWithinItsTimeEvenIfOneTryIsLonger) {
  folder.write("a.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [9], "fill": 1}},
                             "steps": [{"out": "y", "op": "exp", "in": ["x"]}]})");
  const std::string slow = "import time\ny = y * 2\nif x.size < 9: time.sleep(600)";
  EXPECT_EQ(lockstep("shrink a.json --seconds 2 --out b.json" + kernel(slow), "timeout -s KILL 60"),
            1);
  EXPECT_THAT(out, HasSubstr("time ran out"));
  EXPECT_EQ(lockstep("check b.json" + kernel(slow)), 1);

  EXPECT_EQ(lockstep("run a.json --out o --timeout 2 --json r.txt --engine" +
                     kernel("import time\ntime.sleep(600)").substr(10)),
            1);
  EXPECT_THAT(err, HasSubstr("made no progress for 2 seconds"));
  EXPECT_THAT(json("r.txt").at("error").as_string(), HasSubstr("no progress"));
}

TEST_F(Nightly, ReportsOnlyWhatAnOutsideEngineHas) {
  ASSERT_EQ(night(1, slight), 1);
  EXPECT_THAT(text("r.xml"), HasSubstr(R"(tests="1" failures="1" errors="0" skipped="0")"));
  EXPECT_THAT(text("r.html"), HasSubstr("<svg"));
  EXPECT_THAT(text("r.html"), Not(HasSubstr("class=\"texel\"")));
  EXPECT_THAT(text("r.html"), Not(HasSubstr("</span>padding")));
}

TEST_F(Nightly, GeneratesInsideADeclaration) {
  const std::string guard =
      "assert 0 < min(x.shape) and max(x.shape) <= 64 and x.shape[-1] % 4 == 0 and y.shape[-1] == "
      "2 * x.shape[-1]";
  const std::string limits =
      R"(, "sizes": {"min": 1, "max": 64}, "shapes": {"x": [{"multiple_of": 4}], "w": [3, 3, null, 2]})";
  for (const bool is_limited : {false, true}) {
    const std::string declared = fmt::format(
        R"("ops": {{"depthwise_conv2d": {{"operands": 2{}}}}})", is_limited ? limits : "");
    EXPECT_EQ(lockstep("fuzz --seed 1 --cases 100 --json r.txt" +
                       kernel(is_limited ? guard : "", declared)),
              0)
        << out;
    EXPECT_LE(count("r.txt", "skipped"), 1) << out;
  }
  folder.write("a.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [6], "fill": 1}},
                             "steps": [{"out": "y", "op": "exp", "in": ["x"]}]})");
  lockstep("check a.json" + kernel("", R"("ops": {"exp": {"sizes": {"multiple_of": 4}}})"));
  EXPECT_THAT(out, HasSubstr("its exp needs axis -1 of x to be a multiple of 4"));
  EXPECT_EQ(
      lockstep(
          "check a.json" +
          kernel("",
                 R"("ops": {"exp": {"shapes": {"x": [{"min": 5, "max": 7, "multiple_of": 4}]}}})")),
      3);
  EXPECT_THAT(err,
              HasSubstr("exp: shapes: no size is a multiple of 4 and at least 5 and at most 7"));
}

}  // namespace
}  // namespace lockstep::test
