// The commands that hold case files against a baseline: check and diff.

#include "common/json/records.h"
#include "common/text.h"
#include "fuzz/baseline/diff.h"
#include "tools/cli/engines.h"
#include "tools/cli/output.h"
#include "tools/cli/tolerances.h"
#include "tools/cli/workers.h"

namespace lockstep::cli {

ExitStatus check_command(const Arguments& arguments) {
  fuzz::RunOptions options = run_options(arguments);
  const auto is_selected = [&](const std::string& name) {
    return matches_filter(name, arguments.filter);
  };
  const auto keeper = keep_baseline(arguments, options, is_selected);

  fuzz::LoadedCases loaded =
      load_cases(arguments.paths.empty() ? std::vector{suite_folder()} : arguments.paths);
  const std::size_t unselected = std::erase_if(
      loaded.cases, [&](const fuzz::LoadedCase& each) { return !is_selected(each.program.name); });
  if (loaded.cases.empty() && unselected > 0)
    loaded.errors.push_back("no case's name matches --filter " + quote(arguments.filter));
  complain(loaded.errors);
  if (loaded.cases.empty()) {
    write_reports(arguments, {.errors = loaded.errors});
    return bad_input;
  }

  fuzz::Report report = check_cases(loaded, options);
  settle(report, options, keeper.get());
  return conclude(arguments, report);
}

ExitStatus diff_command(const Arguments& arguments) {
  using Kind = fuzz::Change::Kind;
  settings_of(arguments);
  const fuzz::Changes changes =
      fuzz::diff_files(arguments.paths[0], arguments.paths[1], margins_of(arguments));
  const auto count = [&](Kind kind) {
    return std::ranges::count(changes, kind, &fuzz::Change::kind);
  };
  fmt::print("{}{} worse, {} better, {} new, {} edited, {} missing\n",
             describe(changes, changes.size(), paint()), count(Kind::drift), count(Kind::improved),
             count(Kind::added), count(Kind::edited), count(Kind::missing));
  write_json(arguments, Dict{{"changes", encode(changes)}});
  return count(Kind::drift) > 0 ? found_fault : held;
}

}  // namespace lockstep::cli
