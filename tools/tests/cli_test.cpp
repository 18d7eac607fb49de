#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

TEST_F(Cli, FuzzPrintsItsSeedAndASummary) {
  ASSERT_EQ(lockstep("fuzz --seed 7 --cases 40 --ops add,relu --verbose --json report.json"), 0)
      << out << err;
  for (const char* text : {"--seed 7", "devices", "paths", "worst error", "no leak", "40 passed"}) {
    EXPECT_THAT(out, HasSubstr(text));
  }
  EXPECT_EQ(err, "");
  EXPECT_EQ(json("report.json").at("summary").as_dict().at("passed"), Value(40));
}

TEST_F(Cli, RefusesAtOnceWhatItCouldNotSave) {
  write_case("a.json");
  for (const std::string output : {"--json no/a.json", "--junit .", "--html a.json/b",
                                   "--out a.json/b", "--json same --html same"}) {
    EXPECT_EQ(lockstep("fuzz --engines cpu --cases 1 " + output), 2) << output;
    EXPECT_EQ(out, "") << output;
  }
  EXPECT_EQ(lockstep("fuzz --engines cpu --cases 9 --out new --json new/a.json"), 0) << err;
  EXPECT_EQ(lockstep("check a.json --engines cpu --json /dev/null --html /dev/null"), 0) << err;
}

TEST_F(Cli, CtrlCLeavesACompleteReport) {
  const int status = lockstep("fuzz --engines cpu --seconds 600 --json report.json",
                              "timeout --preserve-status -s INT 3");
  const Dict record = json("report.json");
  EXPECT_EQ(record.at("interrupted"), Value(true));
  EXPECT_EQ(status, record.at("summary").as_dict().at("passed").as_integer() > 0 ? 0 : 4);
  EXPECT_THAT(out, HasSubstr("; interrupted"));
}

TEST_F(Cli, ShardsCountFromZeroOrOneAndMerge) {
  ASSERT_EQ(lockstep("fuzz --engines cpu --ops add --seed 1 --cases 51 --shard 1/2 --json a.json"),
            0)
      << err;
  ASSERT_EQ(lockstep("fuzz --engines cpu --ops add --seed 1 --cases 51 --shard 2/2 --json b.json"),
            0);
  ASSERT_EQ(lockstep("merge a.json b.json --json all.json"), 0) << err;
  EXPECT_THAT(out, HasSubstr("51 passed"));
  EXPECT_EQ(lockstep("merge all.json"), 0);
  EXPECT_EQ(lockstep("merge a.json"), 2);
}

TEST_F(Cli, ShrinkNeedsAFailingCaseAndKeepsWhatItExpects) {
  write_case("good.json");
  EXPECT_EQ(lockstep("shrink good.json --out small.json"), 2);
  EXPECT_THAT(err, HasSubstr("does not fail"));
  write_case("wrong.json", wrong_answer);
  ASSERT_EQ(lockstep("shrink wrong.json --engines cpu --out 'a b.json'"), 1) << err;
  EXPECT_THAT(out, HasSubstr("replay: lockstep check 'a b.json' --engines=cpu"));
  EXPECT_EQ(lockstep("check 'a b.json' --engines=cpu"), 1);
}

TEST_F(Cli, CheckReportsAFinding) {
  write_case("wrong.json", wrong_answer);
  ASSERT_EQ(lockstep("check wrong.json --engines gl --json report.json"), 1);
  EXPECT_THAT(out, HasSubstr("at [1] got 2, wanted 3"));
  const Dict failure = json("report.json").at("failures").as_list().at(0).as_dict();
  for (const auto& [key, value] : Dict{{"name", "wrong"},
                                       {"engine", "gl"},
                                       {"step", 1},
                                       {"op", "relu"},
                                       {"kind", "value"},
                                       {"file", "wrong.json"}}) {
    EXPECT_EQ(failure.at(key), value) << key;
  }
}

TEST_F(Cli, AMisspeltPathIsAFaultOfTheFile) {
  write_case("a.json", R"("expect_paths": {"gl": ["conv.pointwse"]})");
  EXPECT_EQ(lockstep("check a.json"), 2);
  EXPECT_THAT(err, HasSubstr(R"(did you mean "conv.pointwise")"));
}

TEST_F(Cli, CheckGoesPastABadFile) {
  write_case("good.json");
  folder.write("bad.json", "{");
  EXPECT_EQ(lockstep("check ."), 2);
  EXPECT_THAT(err, HasSubstr("bad.json: line 1: broken JSON"));
  EXPECT_THAT(out, HasSubstr("1 passed"));
}

TEST_F(Cli, ARunThatSkippedEverythingIsNotAPass) {
  folder.write("large.json",
               R"({"lockstep": 1, "inputs": {"x": {"shape": [99], "fill": 1}}, "steps": []})");
  EXPECT_EQ(lockstep("check large.json --set max_texture_size=2 --allow-unproven"), 4);
  EXPECT_THAT(out, HasSubstr("0 passed, 0 failed, 1 skipped"));
}

TEST_F(Cli, ACasesConfigWinsOverSet) {
  write_case("a.json",
             R"("config": {"stage": "fragment"}, "expect_paths": {"gl": ["draw.fragment"]})");
  EXPECT_EQ(lockstep("check a.json --set stage=compute"), 0) << out;
}

TEST_F(Cli, RunSavesLiveResults) {
  write_case("a.json");
  for (const std::string engine : {"cpu", "gl"}) {
    ASSERT_EQ(lockstep(fmt::format("run a.json --engine {0} --out {0}", engine)), 0) << err;
    EXPECT_EQ(load_npy(folder / (engine + "/y.npy")), HostTensor({2}, {0.0F, 2.0F}));
  }
}

TEST_F(Cli, BenchReportsEachWorkloadOnEachEngine) {
  ASSERT_EQ(lockstep("bench cold_unary cold_matmul --json bench.json"), 0) << out << err;
  const List workloads = json("bench.json").at("workloads").as_list();
  ASSERT_EQ(workloads.size(), 4);
  const Dict& last = workloads.back().as_dict();
  EXPECT_EQ(last.at("name"), Value("cold_matmul"));
  EXPECT_EQ(last.at("engine"), Value("gl"));
  EXPECT_GT(last.at("median_ms").as_number(), 0);
}

TEST_F(Cli, InfoAndOpsList) {
  ASSERT_EQ(lockstep("info"), 0);
  EXPECT_THAT(out, HasSubstr("OpenGL ES 3"));
  ASSERT_EQ(lockstep("ops --json ops.json"), 0);
  EXPECT_EQ(json("ops.json").at("ops").as_list().size(), builtin_ops().all().size());
}

TEST_F(Cli, BadUsageGetsOneMessageAndStatusTwo) {
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"fuzz --cases 0", "at least 1"},
           {"fuzz --ops rleu", "did you mean \"relu\""},
           {"fuzz --engines cuda", "unknown engine"},
           {"fuzz --set poisson=true", "did you mean \"poison\""},
           {"fuzz --set storage=f8", "unknown value"},
           {"fuzz --set loop_budget=0", "at least 2"},
           {"fuzz --seed 1 --shard 3/2", "I from 0 to N"},
           {"fuzz --shard 0/2", "needs --seed"},
           {"fuzz --jobs 0", "from 1 to"},
           {"fuzz --known missing.json", "No such file"},
           {"bench matmul265", "did you mean \"matmul256\""},
           {"fuzz --sead 1", "--sead"},
           {"fuzz --filter nothing", "no op's name matches"},
           {"check --filter nothing", "no case's name matches"},
           {"check --baseline missing.json", "--update-baseline records one"},
           {"check --update-baseline", "--baseline"},
           {"check --rtol epx=1", "did you mean \"exp\""},
           {"check --atol -1", "at least 0"},
           {"check --rtol 1 --engines cpu", "need two"},
           {"check missing.json", "No such file"},
           {"check .", "no cases found"}}) {
    EXPECT_EQ(lockstep(arguments), 2) << arguments;
    EXPECT_THAT(err, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(err, '\n'), 1) << err;
  }
}

TEST_F(Cli, NoDeviceIsStatusThreeAndLeavesTheCpuUsable) {
  write_case("a.json");
  const std::string no_driver = "__EGL_VENDOR_LIBRARY_FILENAMES=none.json";
  EXPECT_EQ(lockstep("check a.json", no_driver), 3);
  EXPECT_THAT(err, HasSubstr("no OpenGL ES 3 device"));
  EXPECT_EQ(lockstep("check a.json --engines cpu", no_driver), 0);
  EXPECT_EQ(lockstep("info --device 'no such GPU'"), 3);
  EXPECT_EQ(lockstep("check a.json --device llvmpipe --require-hardware"), 3);
  EXPECT_THAT(err, HasSubstr("software renderer"));
}

TEST_F(Cli, NamesFromAFileStayText) {
  write_case("a.json", R"("name": "\u001b[2J{}", )" + wrong_answer);
  EXPECT_EQ(lockstep("check a.json"), 1);
  EXPECT_THAT(out, HasSubstr(R"(FAIL \x1b[2J{})"));
}

}  // namespace
}  // namespace lockstep::test
