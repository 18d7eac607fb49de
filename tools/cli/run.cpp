#include <algorithm>

#include <lockstep/npy.h>

#include "common/files.h"
#include "common/text.h"
#include "tools/cli/engines.h"
#include "tools/cli/output.h"

namespace lockstep::cli {

ExitStatus run_command(const Arguments& arguments) {
  const fuzz::Case program = load_one_case(arguments);
  const fuzz::Runners runners = open_runners(arguments);
  require(runners.size() == 1, "--engine takes one engine");
  create_folder(arguments.out);
  const fuzz::Trace trace = runners.front()->run(program, [](int) {});

  const auto& refusal = trace.ending.refusal ? trace.ending.refusal : trace.steps.back().refusal;
  const std::span done(program.steps.data(), trace.steps.size() - 1);
  List results;
  for (const fuzz::Step& step : done) {
    const auto disposes = [&](const fuzz::Step& later) {
      return later.is_dispose() && later.in[0] == step.out;
    };
    const auto result = trace.tensors.find(step.out);
    if (result == trace.tensors.end() || std::ranges::any_of(done, disposes)) continue;
    const std::string file = fmt::format("{}/{}.npy", arguments.out, fuzz::file_name_for(step.out));
    save_npy(file, result->second);
    fmt::print("{}  {}\n", printable(file), to_string(result->second.spec()));
    results.emplace_back(Dict{{"name", step.out},
                              {"dtype", name_of(result->second.dtype())},
                              {"shape", Value::list_of(result->second.shape())},
                              {"file", file}});
  }
  write_json(arguments,
             Dict{{"results", results}, {"error", refusal ? Value(refusal->message) : Value()}});

  if (refusal) {
    fmt::print(stderr, "lockstep: step {} was refused: {}\n", done.size(),
               printable(refusal->message));
  } else if (program.expect_error) {
    fmt::print(stderr, "lockstep: the case expects an error, but every step was accepted\n");
  }
  const bool rightly_refused = refusal && refusal->reason == fuzz::Refusal::Reason::invalid;
  return (program.expect_error ? rightly_refused : !refusal) ? held : found_fault;
}

}  // namespace lockstep::cli
