// The manual keeps in step with the program.

#include "tools/tests/support.h"

namespace lockstep::test {
namespace {

std::string source_file(const std::string& name) { return read_file(LOCKSTEP_SOURCE "/" + name); }

TEST_F(Cli, TheOpReferenceEndsWithTheOpTable) {
  ASSERT_EQ(lockstep("ops --markdown"), 0);
  EXPECT_TRUE(source_file("docs/ops.md").ends_with("\n\n" + out))
      << "replace the last table of docs/ops.md with the output of `lockstep ops --markdown`";
}

TEST_F(Cli, EveryOpHasATypedFunctionThatCallsIt) {
  const std::string header = source_file("common/include/lockstep/ops.h");
  for (const Op& op : builtin_ops().all()) {
    const std::size_t definition = header.find("inline Tensor " + op.name + "(");
    ASSERT_NE(definition, std::string::npos) << op.name;
    EXPECT_EQ(header.find("run_op(", definition), header.find("run_op(\"" + op.name + "\""))
        << op.name;
  }
}

TEST_F(Cli, EverySettingIsDocumented) {
  ASSERT_EQ(lockstep("info --json info.json"), 0);
  const std::string pages = source_file("docs/settings.md") + source_file("docs/compiling.md");
  const Dict info = json("info.json");
  for (const auto& [name, value] : info.at("settings").as_dict())
    EXPECT_NE(pages.find("`" + name + "`"), std::string::npos) << name;
}

TEST_F(Cli, TheReadmeShowsTheFirstExample) {
  EXPECT_THAT(source_file("README.md"), HasSubstr(source_file("examples/first_use.cpp")));
}

TEST_F(Cli, TheExampleCasePasses) {
  const std::string page = source_file("docs/case-files.md");
  const std::size_t start = page.find("{\n");
  folder.write("example.json", page.substr(start, page.find("```", start) - start));
  EXPECT_EQ(lockstep("check example.json"), 0) << out << err;
}

}  // namespace
}  // namespace lockstep::test
