// The commands that hold case files against a baseline: check and diff.

#include "common/base/text.h"
#include "tools/cli/commands.h"

namespace lockstep::cli {

ExitStatus CheckCommand::run() const {
  const auto is_selected = [&](const std::string& name) { return matches_filter(name, filter); };
  const auto load = [&] {
    fuzz::LoadedCases loaded =
        load_cases_and_models(paths.empty() ? std::vector{suite_folder()} : paths, model, &engines);
    const std::size_t unselected = std::erase_if(loaded.cases, [&](const fuzz::LoadedCase& each) {
      return !is_selected(each.test_case.name);
    });
    if (loaded.cases.empty() && unselected > 0)
      loaded.errors.push_back("no case's name matches --filter " + quote(filter));
    return loaded;
  };
  const fuzz::Record record = check(load, is_selected);
  if (!record.engines.empty()) return outputs.conclude(record);
  outputs.write_reports(record);
  return bad_input;
}

ExitStatus DiffCommand::run() const {
  if (is_model(files[0]) || is_model(files[1])) return diff_models();
  require(
      model.empty() && engines.lists.empty() && !tolerance && out.empty() && outputs.html.empty(),
      "--input, --engines, --tolerance, --out and --html are for two .onnx files");
  using Kind = fuzz::Change::Kind;
  const fuzz::Comparison comparison = fuzz::diff_files(files[0], files[1], margins);
  const fuzz::Changes& changes = comparison.changes;
  const auto count = [&](Kind kind) { return comparison.count(kind); };
  show(describe(changes, changes.size(), paint()));
  if (count(Kind::drift) > 0) {
    show(
        "next        run `lockstep check` on the cases that got worse; --margin and "
        "--memory-margin allow more growth\n");
  }
  fmt::print("{} worse, {} better, {} new, {} edited, {} missing, {} uncompared\n",
             count(Kind::drift), count(Kind::improved), count(Kind::added), count(Kind::edited),
             count(Kind::missing), count(Kind::uncompared));
  const std::vector<fuzz::Gap> gaps = comparison.gaps("give two runs of the same cases");
  outputs.write_json(
      {{"changes", encode(changes)}, {"unchecked", collect<Value>(gaps, &fuzz::Gap::text)}});
  return count(Kind::drift) > 0 ? found_fault : outputs.conclude_with(gaps);
}

}  // namespace lockstep::cli
