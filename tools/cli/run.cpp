#include <condition_variable>
#include <thread>

#include <lockstep/npy.h>

#include "common/base/files.h"
#include "fuzz/onnx/model.h"
#include "tools/cli/commands.h"

namespace lockstep::cli {
namespace {

/// Ends the process if a step takes too long, since nothing else can stop an engine that runs in
/// it.
class Watchdog {
 public:
  Watchdog(Seconds limit, const Outputs& outputs)
      : thread_([this, limit, &outputs](const std::stop_token& stop) {
          watch(stop, limit, outputs);
        }) {}

  void note(int step) {
    const std::scoped_lock lock(mutex_);
    step_ = step;
    ++beats_;
    beat_.notify_one();
  }

 private:
  void watch(const std::stop_token& stop, Seconds limit, const Outputs& outputs) {
    std::unique_lock lock(mutex_);
    while (beat_.wait_for(lock, stop, limit, [this, seen = beats_] { return beats_ != seen; })) {
    }
    if (stop.stop_requested()) return;
    const std::string error =
        fmt::format("step {} made no progress for {:g} seconds", step_, limit.count());
    complain(std::array{error});
    try {
      outputs.write_json(Dict{{"results", List()}, {"error", error}});
    } catch (const FileError& unwritten) {
      complain(std::array{std::string(unwritten.what())});
    }
    std::_Exit(found_fault);
  }

  std::mutex mutex_;
  std::condition_variable_any beat_;
  std::uint64_t beats_ = 0;
  int step_ = 0;
  std::jthread thread_;
};

std::string file_for_result(const std::string& folder, const std::string& name) {
  return fmt::format("{}/{}.npy", folder, file_name_for(name));
}

std::string file_for_output(const std::string& folder, std::size_t number) {
  return fmt::format("{}/output_{}.npy", folder, number);
}

Value saved(const std::string& name, const fuzz::Constant& tensor, const std::string& path) {
  write_file(path, lowering::encode_as_npy(tensor));
  const ElementType type = tensor.type;
  const HostTensor& result = *tensor.values;
  fmt::print("{}  {}{}\n", printable(path), name_of(type), to_string(result.shape()));
  return Dict{{"name", name},
              {"dtype", name_of(type)},
              {"shape", Value::list_of(result.shape())},
              {"file", path}};
}

List save_results(const fuzz::Case& test_case, const fuzz::Trace& trace,
                  const std::string& folder) {
  List results;
  const Graph as_far_as_it_ran = test_case.prefix(trace.steps.size() - 1).graph;
  for (const Graph::Id kept : as_far_as_it_ran.results()) {
    const std::string& name = as_far_as_it_ran.name_of(kept);
    const Graph::Id id = test_case.graph.id_of(name);
    if (id >= std::ssize(trace.values) || !trace.values[id]) continue;
    const Graph::Listed& result = trace.values[id];
    results.push_back(
        saved(name, {type_for(result->dtype()), result}, file_for_result(folder, name)));
  }
  return results;
}

/// `ran` is the case as the backend took it.
List save_outputs(const ModelGraph& model, const fuzz::Case& ran, const fuzz::Trace& trace,
                  const std::string& folder) {
  if (!trace.rewriting)
    model.check_guards([&](Graph::Id guard) { return *trace.values.at(guard); });
  List results;
  for (const ModelGraph::Output& output : model.outputs) {
    const Graph::Listed& values = trace.values.at(ran.graph.id_of(ran.outputs.at(output.name)));
    results.push_back(saved(output.name, {output.type, values, output.true_values},
                            file_for_output(folder, results.size())));
  }
  return results;
}

/// The folder, without the results of an earlier run. They go first, since this run may fail.
ResultFiles cleared_folder(const std::string& folder, const Paths& in_use, const Graph& graph,
                           const std::optional<ModelGraph>& network) {
  auto files = ResultFiles::in_folder("run", folder, in_use);
  for (std::size_t i = 0; network && i < network->outputs.size(); ++i)
    files.claim(file_for_output(folder, i));
  // A run that is refused part-way saves values that a later step would have disposed of.
  for (const Graph::Step& step : graph.steps()) {
    if (!network && step.computes()) files.claim(file_for_result(folder, step.name));
  }
  files.clear();
  return files;
}

}  // namespace

ExitStatus RunCommand::run() const {
  require(timeout > 0, "--timeout must be above 0");
  fuzz::LoadedCase loaded = is_model(file) ? fuzz::LoadedCase() : load_one_case(file, model);
  fuzz::Case& test_case = loaded.test_case;
  std::optional<ModelGraph> network;
  if (is_model(file)) {
    const ImportedModel imported = import_model(file, model);
    warn(imported.misdeclared);
    std::tie(loaded.data_files, network, test_case) =
        std::tuple(imported.files, imported, fuzz::case_for_file(file, imported.inputs()));
  } else if (test_case.model) {
    network = fuzz::OnnxModel(*test_case.model).imported(fuzz::Doubles::kept);
  }
  if (network) {
    test_case = fuzz::with_graph(test_case, *network);
    // Only the outputs are kept, so that the engine may compile the rest away.
    std::tie(test_case.graph, test_case.is_network) = std::pair(network->graph, true);
  }
  ResultFiles files =
      cleared_folder(out, outputs.with_reports(files_of(loaded)), test_case.graph, network);
  // A longer wait would overflow the clock.
  std::optional<Watchdog> watchdog(std::in_place, Seconds(std::min(timeout, 1e9)), outputs);
  const fuzz::Backends backends = engines.open_backends();
  require(backends.size() == 1, "--engine takes one engine");
  create_folder(out);
  List results;
  if (std::optional<fuzz::Case> meaning = backends.front()->interpret(test_case, 0))
    test_case = std::move(*meaning);
  const fuzz::Trace trace =
      backends.front()->run(test_case, [&](int step) { watchdog->note(step); });
  watchdog.reset();

  const auto& refusal = trace.ending.refusal ? trace.ending.refusal : trace.refusal();
  const int done = static_cast<int>(trace.steps.size()) - 1;
  files.replace([&] {
    if (!network) results = save_results(test_case, trace, out);
    if (network && !refusal) results = save_outputs(*network, test_case, trace, out);
  });
  outputs.write_json(
      Dict{{"results", results}, {"error", refusal ? Value(refusal->message) : Value()}});

  if (refusal) {
    fmt::print(stderr, "lockstep: {} was refused: {}\n",
               network && done == 0 ? "the model" : fmt::format("step {}", done),
               printable(refusal->message));
  } else if (test_case.expect.error) {
    fmt::print(stderr, "lockstep: the case expects an error, but every step was accepted\n");
  }
  const bool rightly_refused = refusal && refusal->reason == fuzz::Refusal::Reason::invalid;
  return (test_case.expect.error ? rightly_refused : !refusal) ? held : found_fault;
}

}  // namespace lockstep::cli
