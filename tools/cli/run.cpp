#include <lockstep/npy.h>

#include "common/base/files.h"
#include "tools/cli/commands.h"

namespace lockstep::cli {

ExitStatus RunCommand::run() const {
  const fuzz::Case test_case = load_one_case(file);
  const fuzz::Runners runners = engines.open_runners();
  require(runners.size() == 1, "--engine takes one engine");
  create_folder(out);
  const fuzz::Trace trace = runners.front()->run(test_case, [](int) {});

  const auto& refusal = trace.ending.refusal ? trace.ending.refusal : trace.refusal();
  const int done = static_cast<int>(trace.steps.size()) - 1;
  List results;
  const Graph as_far_as_it_ran = test_case.prefix(done).graph;
  for (const Graph::Id kept : as_far_as_it_ran.results()) {
    const std::string& name = as_far_as_it_ran.name_of(kept);
    const Graph::Id id = test_case.graph.id_of(name);
    if (id >= std::ssize(trace.values) || !trace.values[id]) continue;
    const HostTensor& result = *trace.values[id];
    const std::string path = fmt::format("{}/{}.npy", out, file_name_for(name));
    save_npy(path, result);
    fmt::print("{}  {}\n", printable(path), to_string(result.spec()));
    results.emplace_back(Dict{{"name", name},
                              {"dtype", name_of(result.dtype())},
                              {"shape", Value::list_of(result.shape())},
                              {"file", path}});
  }
  outputs.write_json(
      Dict{{"results", results}, {"error", refusal ? Value(refusal->message) : Value()}});

  if (refusal) {
    fmt::print(stderr, "lockstep: step {} was refused: {}\n", done, printable(refusal->message));
  } else if (test_case.expect.error) {
    fmt::print(stderr, "lockstep: the case expects an error, but every step was accepted\n");
  }
  const bool rightly_refused = refusal && refusal->reason == fuzz::Refusal::Reason::invalid;
  return (test_case.expect.error ? rightly_refused : !refusal) ? held : found_fault;
}

}  // namespace lockstep::cli
