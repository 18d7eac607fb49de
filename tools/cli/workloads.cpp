#include "tools/cli/workloads.h"

#include <filesystem>

#include "common/formats/other_models.h"
#include "fuzz/backends/engine_backend.h"
#include "tools/cli/output.h"

namespace lockstep::cli {
namespace {

bench::Workload workload_of(const std::string& path, const ModelOptions& options) {
  ImportedModel model = import_model(path, options);
  warn(model.misdeclared);
  within(printable(path), [&] { model.dry_run(); });
  // Listed, so that drawing its values is never part of a time.
  std::vector<Graph::Input> inputs = model.graph.inputs();
  for (Graph::Input& input : inputs) input.source = input.values();
  return {.name = std::filesystem::path(path).stem(),
          .graph = [graph = Graph(inputs, model.graph.steps(), model.graph.outputs())](
                       std::int64_t) { return graph; },
          .starts_on_host = true};
}

}  // namespace

std::vector<bench::Workload> chosen_workloads(const std::vector<std::string>& names,
                                              const ModelOptions& options) {
  require(options.empty() || std::ranges::any_of(names, is_model), "only a .onnx file takes{}",
          printable(options.words));
  const std::vector<bench::Workload>& all = bench::workloads();
  if (names.empty()) return all;
  return collect<bench::Workload>(names, [&](const std::string& name) {
    if (is_model(name)) return workload_of(name, options);
    const auto found = std::ranges::find(all, name, &bench::Workload::name);
    if (found != all.end()) return *found;
    refuse_other_model_formats(name);
    throw InvalidArgument(unknown_name("workload", name, all, &bench::Workload::name));
  });
}

void check_answer(const EngineFactory& engines, const Dict& settings, const Graph& graph,
                  bench::Measurement& result) {
  bench::check(fuzz::make_engine_backend(engines, settings),
               {.graph = {graph.inputs(), graph.steps()}, .is_network = true}, result);
}

}  // namespace lockstep::cli
