// `qualify` and `compare`.

#include <filesystem>

#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;

class Devices : public Cli {
 protected:
  /// A copy of the program, whose qualification suite is one case with these further members.
  void install_with_suite(const std::string& more) {
    create_folder(folder / "bin/data/qualification");
    std::filesystem::copy(LOCKSTEP_PROGRAM, folder / "bin/lockstep");
    write_case("bin/data/qualification/one.json", more);
    folder.write("bin/data/qualification/typical.jsonl",
                 compact_json(json("bin/data/qualification/one.json")));
  }

  std::vector<std::string> outcomes(const std::string& key) const {
    std::vector<std::string> words;
    const Dict result = json("r.json");
    for (const Value& run : result.at(key).as_list())
      words.push_back(run.as_dict().at("outcome").as_string());
    return words;
  }
};

/// Stands for a driver that does this whenever `command` runs.
std::string launcher_that(const std::string& fault, const std::string& command) {
  return fmt::format(R"(case $2 in {}) {};; esac; exec "$@")", command, fault);
}

TEST_F(Devices, QualifyShrinksWhatTheSuiteFindsAndGoesOnAfterACrash) {
  install_with_suite(wrong_answer);
  folder.write("driver", launcher_that("kill -SEGV $$", "bench"));
  EXPECT_EQ(shell("LOCKSTEP_LAUNCHER='sh driver' bin/lockstep qualify --engines cpu --seconds 40 "
                  "--json r.json"),
            1);
  EXPECT_THAT(outcomes("stages"), testing::ElementsAre("failed", testing::_, "failed", "passed"));
  EXPECT_THAT(out, HasSubstr("next: run each failure's replay command"));
  const std::string page = read_file(folder / "qualification/index.html");
  EXPECT_THAT(page, HasSubstr("Segmentation fault"));
  EXPECT_THAT(page, HasSubstr("lockstep check qualification/findings/suite-1-relu.json"));
  EXPECT_EQ(lockstep("check qualification/findings/suite-1-relu.json"), 1);

  EXPECT_EQ(lockstep("qualify"), 2);
  EXPECT_THAT(err, HasSubstr("not empty"));
}

TEST_F(Devices, QualifyEndsInTimeWhenADriverHangsAndIsThenNoPass) {
  install_with_suite("");
  folder.write("driver", launcher_that("trap '' INT; sleep 600", "bench"));
  EXPECT_EQ(shell("LOCKSTEP_LAUNCHER='sh driver' bin/lockstep qualify --engines cpu --seconds 30 "
                  "--json r.json"),
            4);
  EXPECT_THAT(out, HasSubstr("did not end in time"));
  EXPECT_LE(json("r.json").at("seconds").as_number(), 30);
  EXPECT_EQ(shell("bin/lockstep check --engines cpu --baseline qualification/baseline.json"), 0);
}

TEST_F(Devices, QualifyStopsAtADeviceThatDoesNotOpen) {
  EXPECT_EQ(lockstep("qualify --device absent"), 3);
  EXPECT_THAT(read_file(folder / "qualification/index.html"), HasSubstr("no GL device matches"));
}

TEST_F(Devices, CompareTellsWhichFailsWhat) {
  write_case("a.json", R"("name": "<b>relu")");
  ASSERT_EQ(lockstep("check a.json --engines cpu --json good.json"), 0);
  write_case("a.json", R"("name": "<b>relu", )" + wrong_answer);
  ASSERT_EQ(lockstep("check a.json --engines cpu --json bad.json"), 1);

  EXPECT_EQ(lockstep("compare good.json bad.json --json r.json --html r.html"), 1);
  EXPECT_THAT(out, HasSubstr("FAIL <b>relu: on bad\n"));
  EXPECT_THAT(outcomes("devices"), testing::ElementsAre("passed", "failed"));
  EXPECT_THAT(read_file(folder / "r.html"), testing::Not(HasSubstr("<b>relu")));
  EXPECT_EQ(lockstep("compare good.json"), 0);
  EXPECT_EQ(lockstep("compare good.json absent.json"), 2);

  write_case("a.json", R"("name": "another")");
  ASSERT_EQ(lockstep("check a.json --engines cpu --json other.json"), 0);
  EXPECT_EQ(lockstep("compare good.json other.json"), 4);
  ASSERT_EQ(lockstep("fuzz --cases 5 --engines cpu --json campaign.json"), 0);
  EXPECT_EQ(lockstep("compare campaign.json good.json"), 4);
}

TEST_F(Devices, EveryReportHasTheVersion) {
  ASSERT_EQ(lockstep("--version"), 0);
  const std::string version = out.substr(out.find(' ') + 1, out.size() - out.find(' ') - 2);
  write_case("a.json");
  ASSERT_EQ(lockstep("check a.json --engines cpu --json 1 --html 2 --junit 3"), 0);
  ASSERT_EQ(lockstep("ops --json 4"), 0);
  for (const char* report : {"1", "2", "3", "4"})
    EXPECT_THAT(read_file(folder / report), HasSubstr(version)) << report;
}

}  // namespace
}  // namespace lockstep::test
