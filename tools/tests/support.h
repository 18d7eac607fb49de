#pragma once

#include <sys/wait.h>

#include "common/base/text.h"
#include "common/formats/json.h"
#include "common/tests/support.h"

namespace lockstep::test {

/// For `write_case`.
inline const std::string wrong_answer = R"("expect": {"y": {"shape": [2], "data": [0, 3]}})";

/// Runs the real program in a folder of its own.
class Cli : public testing::Test {
 protected:
  /// Returns the exit status. `before` may set variables or limits in the shell.
  int lockstep(const std::string& arguments, const std::string& before = "") {
    return shell(fmt::format("{} '{}' {}", before, LOCKSTEP_PROGRAM, arguments));
  }

  int shell(const std::string& line) {
    const std::string command = fmt::format("cd '{}' && {} >stdout 2>stderr", folder.path(), line);
    const int status = std::system(command.c_str());
    out = read_file(folder / "stdout");
    err = read_file(folder / "stderr");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  Dict json(const std::string& name) const {
    return parse_json(read_file(folder / name)).as_dict();
  }

  /// A case that computes y = relu([-1, 2]), with more members if given.
  void write_case(const std::string& name, const std::string& more = "") const {
    folder.write(name, R"({"lockstep": 1, "inputs": {"x": {"shape": [2], "data": [-1, 2]}},
                           "steps": [{"out": "y", "op": "relu", "in": ["x"]}])" +
                           (more.empty() ? "" : ", " + more) + "}");
  }

  TemporaryFolder folder;
  std::string out;
  std::string err;
};

}  // namespace lockstep::test
