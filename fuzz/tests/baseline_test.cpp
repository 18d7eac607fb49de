#include "fuzz/baseline/baseline.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/check/heat_map.h"
#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;
using testing::IsEmpty;

Tampering off_by(int ulps) {
  return editing("exp", [=](HostTensor& y) {
    for (float& value : y.values<float>())
      value = std::bit_cast<float>(std::bit_cast<int>(value) + ulps);
  });
}

const Tampering sound = off_by(0);

Case chain(const std::string& name, int seed = 0) {
  Case test_case = parse_case(R"("inputs": {"x": {"shape": [9, 33], "random": {"seed": )" +
                              std::to_string(seed) + R"(}}}, "steps": [
    {"out": "a", "op": "exp", "in": ["x"]}, {"out": "b", "op": "log", "in": ["a"]},
    {"out": "c", "op": "sum", "in": ["b"]}, {"out": "d", "op": "tanh", "in": ["x"]}])");
  test_case.name = name;
  return test_case;
}

class Keeper : public testing::Test {
 protected:
  Record check(const Tampering& tampering, bool update = false) {
    RunOptions run{[=] { return make_local_worker(backends_with(tampering)); }, 2};
    LoadedCases loaded;
    for (const Case& test_case : cases)
      loaded.cases.push_back({test_case, "file " + std::to_string(loaded.cases.size())});
    return check_cases(loaded, run, [&](Record& record) {
      BaselineKeeper({path, update}).settle(record, run.known, run.on_finding);
    });
  }

  static std::vector<std::string> changes_in(const Record& record) {
    std::vector<std::string> changes;
    for (const Change& change : record.changes) {
      if (change.engine == "tampered")
        changes.push_back(std::string(name_of(change.kind)) + " " + change.name + " " + change.op);
    }
    return changes;
  }

  TemporaryFolder folder;
  std::string path = folder / "baseline.json";
  std::vector<Case> cases{chain("one")};
};

TEST_F(Keeper, ReportsDriftInsideTheBoundForThatOpAlone) {
  check(sound, true);
  const Record record = check(off_by(4));
  ASSERT_EQ(record.findings.size(), 1);
  const Finding& finding = record.findings[0];
  EXPECT_EQ(std::tie(finding.engine, finding.op, finding.kind),
            std::tuple("tampered", "exp", Fault::drift));
  EXPECT_EQ(record.tally.failed, 1);
  EXPECT_EQ(record.tally.passed, 0);

  check(off_by(4), true);
  EXPECT_THAT(changes_in(check(sound)), testing::Contains("improved one exp"));
}

TEST_F(Keeper, LetsNoImprovementHideALaterStepsDrift) {
  check(off_by(4), true);
  const Record record = check(editing("log", [](HostTensor& y) {
    for (float& value : y.values<float>())
      value = std::bit_cast<float>(std::bit_cast<int>(value) + 8);
  }));
  EXPECT_THAT(changes_in(record),
              testing::IsSupersetOf({"improved one exp", "uncompared one log"}));
  EXPECT_THAT(record.other_gaps, testing::Not(IsEmpty()));
}

TEST(Drift, FromNoErrorIsNotPassedOverWhenTheRevisionChanges) {
  const auto with = [](double absolute, int revision) {
    StepMeasure step{.step = 1, .op = "exp", .error = {absolute * 1e7, absolute, absolute * 1e5}};
    step.revision = revision;
    return EngineRecord{.cases = {{"a", "", {step}}}};
  };
  Comparison comparison;
  comparison.add(with(0, 1), with(1e-6, 2), {});
  EXPECT_EQ(comparison.count(Change::Kind::uncompared), 1);
  EXPECT_EQ(comparison.gaps("").size(), 1);
}

TEST_F(Keeper, SeesNoDriftInABoundThatHasBeenTightened) {
  check(off_by(4), true);
  const auto with_an_older_and_smaller = [&](double ErrorSize::*part) {
    Baseline baseline = load_baseline(path);
    for (EngineRecord& engine : baseline.engines) {
      StepMeasure& first = engine.cases.at(0).steps.at(0);
      first.revision = 0;
      first.error.*part /= 1000;
    }
    save_baseline(path, baseline);
    return changes_in(check(off_by(4)));
  };
  EXPECT_THAT(with_an_older_and_smaller(&ErrorSize::share), ElementsAre("note  "));
  EXPECT_THAT(with_an_older_and_smaller(&ErrorSize::absolute), testing::Contains("drift one exp"));
}

TEST_F(Keeper, KeepsWhatAnotherRunHasJustRecorded) {
  const BaselineKeeper slower({path, true});
  const RunOptions run{[] { return make_local_worker(backends_with(sound)); }};
  const auto finish = [&](const Dict& settings) {
    RunOptions options = run;
    options.settings = settings;
    return check_cases({{{chain("two", 2)}}}, options,
                       [&](Record& record) { slower.settle(record, {}, run.on_finding); });
  };
  check(sound, true);
  EXPECT_THAT(finish({{"threads", 1}}).errors,
              ElementsAre(HasSubstr("another run has just recorded it")));
  EXPECT_TRUE(finish({}).held());
  EXPECT_EQ(load_baseline(path).engines.at(0).cases.size(), 2);
}

TEST(Drift, IsNotAFewMoreTexels) {
  const auto changes = [](std::int64_t before, std::int64_t now, const Margins& margins) {
    const auto with_peak = [](std::int64_t bytes) {
      return EngineRecord{.cases = {{"a", "", {{.step = 1, .peak_bytes = bytes}}}}};
    };
    Comparison comparison;
    comparison.add(with_peak(before), with_peak(now), margins);
    return comparison.changes.size();
  };
  EXPECT_EQ(changes(16, 48, {}), 0);
  EXPECT_EQ(changes(16, 48, {.free_bytes = 0}), 1);
  EXPECT_EQ(changes(1000, 1300, {}), 1);
}

TEST_F(Keeper, ReportsPeakMemoryForThatOpAlone) {
  check(sound, true);
  const Record record = check([](const Call& call, const Tensor& y) {
    return call.op.name == "log" ? neg(neg(y)) : sound(call, y);
  });
  EXPECT_THAT(changes_in(record), ElementsAre("drift one log"));
  EXPECT_THAT(record.findings.at(0).message, HasSubstr("peak memory went from 1.2 KiB to 3.5 KiB"));
}

TEST_F(Keeper, FindsNothingInTwentyUnchangedRunsAndWritesTheSameFile) {
  cases = {chain("b", 1), chain("a", 2), chain("a", 3)};
  check(sound, true);
  const std::string written = read_file(path);
  for (int run = 0; run < 20; ++run) EXPECT_THAT(check(sound).changes, IsEmpty());
  std::ranges::reverse(cases);
  check(sound, true);
  EXPECT_EQ(read_file(path), written);
}

TEST_F(Keeper, ListsNewEditedAndMissingCases) {
  cases = {chain("edited"), chain("gone", 2)};
  check(sound, true);
  cases = {chain("edited", 1), chain("fresh", 3)};
  const Record record = check(sound);
  EXPECT_THAT(changes_in(record), ElementsAre("edited edited ", "new fresh ", "missing gone "));
  EXPECT_EQ(record.outcome(), Outcome::inconclusive);
  EXPECT_THAT(record.shortfall(), HasSubstr("no case could be compared for drift (2 edited"));
}

TEST_F(Keeper, FollowsARenamedCaseAndRefusesToCompareNothing) {
  check(sound, true);
  cases = {chain("renamed")};
  EXPECT_THAT(changes_in(check(off_by(4))), ElementsAre("drift renamed exp"));
  cases = {chain("unrelated", 1)};
  EXPECT_THAT(check(sound).errors, ElementsAre(HasSubstr("none of the cases")));
}

TEST_F(Keeper, TellsApartCasesOfOneName) {
  cases = {chain("twin").prefix(0), chain("twin"), chain("twin")};
  check(sound, true);
  const Record record = check(off_by(4));
  EXPECT_THAT(record.findings, ElementsAre(testing::Field(&Finding::file, "file 1"),
                                           testing::Field(&Finding::file, "file 2")));
  EXPECT_EQ(record.tally.passed, 1);
  cases.resize(1);
  EXPECT_THAT(changes_in(check(sound)), ElementsAre("missing twin "));
}

TEST_F(Keeper, NeverRecordsAFailingCaseAndKeepsWhatItHadOfIt) {
  check(sound, true);
  cases = {chain("one"), chain("fails too", 1), chain("passes").prefix(0)};
  EXPECT_EQ(check(off_by(1000), true).tally.failed, 2);
  EXPECT_THAT(changes_in(check(sound)), ElementsAre("new fails too "));
}

TEST_F(Keeper, RefusesAFileThatWouldLetEverythingPass) {
  check(sound, true);
  const std::string written = read_file(path);
  write_file(path, replaced(written, R"("ulps": )", R"("ulps": -)"));
  EXPECT_THAT(message_of([&] { check(sound); }), HasSubstr("must be finite and at least 0"));
  Baseline endless = baseline_from_json(parse_json(written));
  endless.engines.at(0).cases.at(0).steps.at(0).error.ulps = not_a_number;
  save_baseline(path, endless);
  EXPECT_THAT(message_of([&] { check(sound); }), HasSubstr("must be finite"));
  write_file(path, replaced(written, R"("ulps")", R"("ulp")"));
  EXPECT_THAT(message_of([&] { check(sound); }), HasSubstr(R"(did you mean "ulps")"));
  write_file(path, R"({"lockstep_baseline": 2})");
  EXPECT_THAT(message_of([&] { check(sound, true); }), HasSubstr("reads format 1"));
}

TEST(Tolerances, AreTheSmallestThatPass) {
  Case test_case = chain("one").prefix(1);
  const Checker checker({backends_with(off_by(4))[1]});
  Tally tally;
  checker.check(test_case, tally);
  const Tolerance needed = tally.engines.at("tampered").accuracy.at("exp").needed;

  KnownAnswer& answer = test_case.expect.answers["a"] = {{9, 33}};
  for (const double x : numbers_of(*test_case.graph.inputs()[0].values()))
    answer.values.push_back(std::exp(x));
  // A known answer is rounded to float32, which moves it by up to 2^-24.
  answer.rtol = needed.rtol + 0x1p-24;
  EXPECT_TRUE(checker(test_case).passed());
  answer.rtol = needed.rtol - 0x1p-23;
  EXPECT_FALSE(checker(test_case).passed());
}

TEST(HeatMaps, FollowTheWrongElementsOfALargeTensor) {
  HeatMap map{{2, 3, 1001}};
  map.add({1, 1, 1000}, 2000);
  map.add({1, 2, 999}, infinity);
  ASSERT_EQ(map.windows.size(), 1);
  EXPECT_THAT(map.windows[0].origin, ElementsAre(1, 0, 954));
  const std::string right(45, '.');
  EXPECT_THAT(map.windows[0].rows, ElementsAre(right + "..", right + ".3", right + "!."));
}

}  // namespace
}  // namespace lockstep::test
