#include <filesystem>

#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

TEST_F(Cli, TuneWritesAPlanThatReportsName) {
  ASSERT_EQ(lockstep("tune transpose --out plan.json --seconds 1000 --json tune.json"), 0) << err;
  const Dict report = json("tune.json").at("workloads").as_list().at(0).as_dict();
  EXPECT_EQ(report.at("is_complete"), Value(true));
  EXPECT_EQ(report.at("wrong"), Value(List()));
  EXPECT_THAT(read_file(folder / "plan.json"), HasSubstr("transpose(float32[1024,1024])"));

  for (const std::string workload : {"transpose", "softmax"}) {
    EXPECT_EQ(lockstep("bench --engines gl --seconds 0.01 --set tuned_plan=plan.json " + workload),
              0);
    EXPECT_EQ(err.find("plan has no entry") != std::string::npos, workload == "softmax") << err;
  }
  write_case("right.json");
  EXPECT_EQ(lockstep("check ."), 0) << "a plan may lie beside the cases: " << err;

  write_case("wrong.json", wrong_answer);
  EXPECT_EQ(lockstep("check wrong.json --engines gl --set tuned_plan=plan.json --json check.json"),
            1);
  EXPECT_THAT(read_file(folder / "check.json"), HasSubstr("(tuned plan "));
  const Dict failure = json("check.json").at("failures").as_list().at(0).as_dict();
  EXPECT_THAT(failure.at("replay").as_string(), HasSubstr("tuned_plan=plan.json"));

  EXPECT_EQ(lockstep("check wrong.json --set tuned_plan=plan.json --set profile=es3_minimum"), 3);
  EXPECT_THAT(err, HasSubstr("plan.json: the plan has nothing for"));
  EXPECT_EQ(lockstep("check wrong.json --set tuned_plan=wrong.json"), 2);
  EXPECT_THAT(err, HasSubstr("wrong.json: this is not a tuned plan"));
}

TEST_F(Cli, TuneReplacesNoOtherFileAndTakesNoBadOption) {
  write_case("case.json");
  const std::string before = read_file(folder / "case.json");
  EXPECT_EQ(lockstep("tune transpose --out case.json"), 2);
  EXPECT_THAT(err, HasSubstr("case.json: this is not a tuned plan"));
  EXPECT_EQ(read_file(folder / "case.json"), before);
  for (const char* options : {"transpos", "--seconds 0", "--set compile=false", "--json plan.json"})
    EXPECT_EQ(lockstep(fmt::format("tune --out plan.json {}", options)), 2) << options;
  EXPECT_FALSE(std::filesystem::exists(folder / "plan.json"));
}

}  // namespace
}  // namespace lockstep::test
