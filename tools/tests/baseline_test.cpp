// The commands of a tolerance regression: check with a baseline, diff and accuracy.

#include "fuzz/baseline/baseline.h"
#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

using testing::Not;

class Baselines : public Cli {
 protected:
  void SetUp() override {
    folder.write("exp.json", R"({"lockstep": 1, "inputs": {"x": {"shape": [99], "random": {}}},
                                 "steps": [{"out": "y", "op": "exp", "in": ["x"]}]})");
    ASSERT_EQ(lockstep("check exp.json --baseline base.json --update-baseline"), 0) << err;
  }

  /// Copies base.json with each `from` changed.
  void edit(const std::string& name, const std::string& from, const std::string& to) const {
    folder.write(name, replaced(read_file(folder / "base.json"), from, to));
  }

  /// Writes old.json: a baseline, but with the claim that `op` was all but exact.
  void flatter(const std::string& name, const std::string& op) const {
    fuzz::Baseline baseline = fuzz::load_baseline(folder / name);
    for (fuzz::EngineRecord& engine : baseline.engines) {
      for (fuzz::CaseRecord& record : engine.cases) {
        if (record.steps.at(0).op == op) record.steps[0].error.ulps = 0.1;
      }
    }
    save_baseline(folder / "old.json", baseline);
  }
};

TEST_F(Baselines, FailOnDriftUnlessTheMarginAllowsIt) {
  EXPECT_EQ(lockstep("check . --baseline base.json"), 0) << out << err;
  flatter("base.json", "exp");
  ASSERT_EQ(lockstep("check exp.json --baseline old.json --json report.json"), 1) << err;
  EXPECT_THAT(out, HasSubstr("gl has drifted at step 1 (exp)"));
  EXPECT_EQ(json("report.json").at("failures").as_list().at(0).as_dict().at("kind"),
            Value("drift"));
  const std::string replay =
      json("report.json").at("failures").as_list().at(0).as_dict().at("replay").as_string();
  EXPECT_EQ(lockstep(replay.substr(replay.find(' '))), 1) << replay;
  EXPECT_THAT(out, HasSubstr("has drifted"));
  EXPECT_EQ(lockstep("check exp.json --baseline old.json --margin 99"), 0);
  EXPECT_EQ(lockstep("check exp.json --baseline old.json --free-ulps 9"), 0);

  EXPECT_EQ(lockstep("diff old.json report.json"), 1);
  EXPECT_EQ(lockstep("diff base.json old.json"), 0);
  EXPECT_THAT(out, HasSubstr("0 worse, 2 better"));
}

TEST_F(Baselines, AreRefusedFromAnotherDevice) {
  edit("mali.json", R"("model": ")", R"("model": "Mali )");
  const std::string before = read_file(folder / "mali.json");
  for (const std::string more : {"", " --update-baseline"}) {
    EXPECT_EQ(lockstep("check exp.json --baseline mali.json" + more), 2);
    EXPECT_THAT(err, HasSubstr("from another device"));
  }
  EXPECT_EQ(read_file(folder / "mali.json"), before);
  EXPECT_EQ(lockstep("check exp.json --baseline mali.json --across-devices"), 0);
}

TEST_F(Baselines, TakeHalfStorageForDriftAndNotForAnImprovement) {
  EXPECT_EQ(lockstep("check exp.json --baseline base.json --set storage=f16"), 1);
  EXPECT_THAT(out, HasSubstr("gl has drifted"));
}

TEST_F(Baselines, LeaveNoGreenReportBehindARedRun) {
  edit("mali.json", R"("model": ")", R"("model": "Mali )");
  ASSERT_EQ(lockstep("check exp.json --junit junit.xml"), 0);
  EXPECT_EQ(lockstep("check exp.json --junit junit.xml --baseline mali.json"), 2);
  EXPECT_THAT(read_file(folder / "junit.xml"), HasSubstr("from another device"));
  EXPECT_EQ(lockstep("check exp.json --baseline ''"), 2);
}

TEST_F(Baselines, KeepWhatARunSkippedOrLeftOut) {
  write_case("compute.json", R"("config": {"stage": "compute"})");
  const std::string update = "check . --baseline base.json --update-baseline";
  ASSERT_EQ(lockstep(update), 0) << err;
  ASSERT_EQ(lockstep(update, "MESA_GLES_VERSION_OVERRIDE=3.0"), 0) << err;
  const std::string before = read_file(folder / "base.json");
  EXPECT_THAT(before, HasSubstr(R"("name": "compute")"));
  EXPECT_EQ(lockstep(update + " --filter exp --set storage=f16"), 2);
  EXPECT_EQ(read_file(folder / "base.json"), before);
}

TEST_F(Baselines, DifferByALostEngineAndByAcceptedFailures) {
  folder.write("known.txt", R"([{"op": "exp"}])");
  ASSERT_EQ(lockstep("check exp.json --engines cpu --json cpu.json"), 0);
  EXPECT_EQ(lockstep("diff base.json cpu.json --allow-unproven"), 0);
  EXPECT_EQ(lockstep("diff base.json cpu.json"), 4);
  EXPECT_THAT(out, HasSubstr("gl: only the first file has this engine"));
  ASSERT_EQ(lockstep("check exp.json --rtol 0 --known known.txt --json known.json"), 0);
  EXPECT_EQ(lockstep("diff base.json known.json"), 1);
  EXPECT_THAT(out, HasSubstr("it fails now"));
  EXPECT_THAT(out, HasSubstr("run `lockstep check` on the cases that got worse"));
}

TEST_F(Baselines, AreNoPassWhereLittleCouldBeCompared) {
  write_case("exp.json");
  EXPECT_EQ(lockstep("check exp.json --baseline base.json --allow-unproven"), 4);
  EXPECT_THAT(out, HasSubstr("no case could be compared for drift (2 edited)"));

  write_case("other.json", R"("config": {"poison": true})");
  ASSERT_EQ(lockstep("check other.json --baseline other.txt --update-baseline"), 0);
  EXPECT_EQ(lockstep("diff base.json other.txt"), 4);

  ASSERT_EQ(lockstep("check exp.json --baseline base.json --update-baseline"), 0);
  write_case("compute.json", R"("config": {"stage": "compute"})");
  ASSERT_EQ(lockstep("check . --baseline base.json --update-baseline"), 0);
  EXPECT_EQ(lockstep("check . --baseline base.json", "MESA_GLES_VERSION_OVERRIDE=3.0"), 4);
  EXPECT_THAT(out, HasSubstr("2 uncompared"));
}

TEST_F(Baselines, AreNeverReplacedByAReport) {
  const std::string before = read_file(folder / "base.json");
  EXPECT_EQ(lockstep("check exp.json --baseline base.json --json ./base.json"), 2);
  EXPECT_THAT(err, HasSubstr("its output would replace it"));
  EXPECT_EQ(read_file(folder / "base.json"), before);
}

TEST_F(Baselines, TellOfANewDriverAndOtherSettings) {
  edit("old.json", "OpenGL ES", "an older OpenGL ES");
  EXPECT_EQ(lockstep("check exp.json --baseline old.json --set poison=true"), 0);
  EXPECT_THAT(out, HasSubstr("the driver's version has changed"));
  EXPECT_THAT(out, HasSubstr("settings have changed from [] to [poison=true]"));
}

TEST_F(Baselines, OfAccuracyHoldTheDriversOwnFunctionsAndTraps) {
  const std::string command = "accuracy --engines gl --filter tanh --json a.json --baseline ";
  ASSERT_EQ(lockstep(command + "base.json --update-baseline"), 0) << out << err;
  const Dict tanh = json("a.json").at("ops").as_list().at(0).as_dict();
  EXPECT_EQ(tanh.at("promised"), Value("16 ULP"));
  EXPECT_THAT(tanh.at("rtol").as_number(), testing::DoubleNear(5e-7, 4.5e-7));

  edit("old.json", R"x("min(NaN, 1)")x", R"("another")");
  flatter("old.json", "acos");
  EXPECT_EQ(lockstep(command + "old.json"), 1);
  EXPECT_THAT(out, HasSubstr("FAIL GLSL's acos"));
  EXPECT_THAT(out, HasSubstr("the driver did not have this trap"));
}

TEST_F(Baselines, AUsersToleranceComesOnTopOfTheBounds) {
  const std::string half = "check exp.json --set storage=f16 ";
  EXPECT_EQ(lockstep(half + "--rtol 1e-3"), 0) << out << err;
  EXPECT_EQ(lockstep(half + "--rtol 1e-3 --rtol exp=1e-5"), 1);
  EXPECT_THAT(out, HasSubstr("by more than rtol 1e-05 and atol 0"));
  EXPECT_EQ(lockstep(half + "--rtol 1e-5 --atol exp=0.01"), 0);
  EXPECT_EQ(lockstep(half + "--rtol relu=0"), 0);
}

TEST_F(Cli, AProbeThatCrashesIsATrap) {
  ASSERT_EQ(lockstep("accuracy --engines gl --filter sqrt --verbose",
                     "GALLIUM_DRIVER=softpipe LIBGL_ALWAYS_SOFTWARE=1"),
            0)
      << err;
  EXPECT_THAT(out, testing::ContainsRegex("INT_MIN / -1 +gives a crash"));
  EXPECT_THAT(out, HasSubstr("texelFetch out of range"));
}

TEST_F(Cli, TheSuiteRunsFromAnyFolderAndReachesEveryOpAndPath) {
  ASSERT_EQ(lockstep("check --json report.json"), 0) << out << err;
  const Dict record = json("report.json");
  for (const auto& [engine, coverage] : record.at("coverage").as_dict()) {
    for (const char* kind : {"ops", "paths"})
      EXPECT_EQ(compact_json(coverage.as_dict().at("never_reached").as_dict().at(kind)), "[]")
          << engine;
  }
}

TEST_F(Cli, KnownFailuresThatNowPassAreFlagged) {
  write_case("good.json");
  write_case("wrong.json", wrong_answer);
  folder.write("known.txt", R"([{"name": "good"}, {"name": "absent"}, {"text": "known answer"}])");
  EXPECT_EQ(lockstep("check . --known known.txt --json report.txt"), 0) << out << err;
  EXPECT_THAT(out, HasSubstr("1 passed, 0 failed, 0 skipped, 1 known"));
  EXPECT_EQ(json("report.txt").at("now_passing"), Value(List{R"({"name": "good"})"}));
}

TEST_F(Cli, NamesAndNotesStayTextInHtmlAndXml) {
  write_case("a.json", R"("name": "<script>\u0001\uffff", "note": "\"><img>]]>", )" + wrong_answer);
  ASSERT_EQ(lockstep("check a.json --html page.html --junit junit.xml"), 1);
  for (const char* name : {"page.html", "junit.xml"}) {
    const std::string text = read_file(folder / name);
    EXPECT_THAT(text, HasSubstr(R"(&#60;script&#62;\x01&#xfffd;)"));
    for (const char* markup : {"<script", "<img", "]]>"}) EXPECT_THAT(text, Not(HasSubstr(markup)));
  }
  EXPECT_THAT(read_file(folder / "page.html"), HasSubstr("<svg"));
  EXPECT_THAT(read_file(folder / "junit.xml"), HasSubstr(R"(tests="1" failures="1")"));
}

TEST_F(Cli, ColourIsForTerminalsWithoutNoColor) {
  write_case("a.json");
  const auto on_a_terminal = [&](const std::string& variables) {
    shell(fmt::format("{} script -qec \"'{}' check a.json --engines cpu\" /dev/null", variables,
                      LOCKSTEP_PROGRAM));
    return out;
  };
  EXPECT_THAT(on_a_terminal("TERM=xterm NO_COLOR="), HasSubstr("\x1b[32m1 passed"));
  EXPECT_THAT(on_a_terminal("TERM=xterm NO_COLOR=1"), HasSubstr("\n1 passed"));
  EXPECT_EQ(lockstep("check a.json --engines cpu", "TERM=xterm"), 0);
  EXPECT_THAT(out + err, Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace lockstep::test
