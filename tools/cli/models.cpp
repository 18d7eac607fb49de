#include "tools/cli/models.h"

#include <filesystem>

#include <lockstep/cpu.h>
#include <lockstep/npy.h>

#include "common/base/files.h"
#include "tools/cli/engines.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

fuzz::LoadedCase case_of(const ModelGraph& model, std::string name, std::string file) {
  const Graph& graph = model.graph;
  check_size(graph);
  fuzz::check_work(graph);
  if (!model.guards.empty()) {
    const NamedTensors results = graph.run(make_cpu_engine());
    model.check_guards([&](Graph::Id guard) { return results.at(graph.name_of(guard)).read(); });
  }
  return {{.name = std::move(name), .graph = {graph.inputs(), graph.steps()}, .is_network = true},
          std::move(file),
          model.nodes};
}

/// With the tolerance of ONNX's own tests, and room for rounding to a narrow type.
fuzz::KnownAnswer answer_from(const HostTensor& wanted, ElementType type) {
  require(wanted.dtype() == dtype_for(type), "an output must be {}, not {}", name_of(type),
          to_string(wanted.spec()));
  fuzz::KnownAnswer answer{wanted.shape(), wanted.dtype()};
  for (std::int64_t i = 0; i < wanted.elements(); ++i) answer.values.push_back(wanted.at(i));
  if (wanted.dtype() != DType::float32) return answer;
  answer.rtol = type == ElementType::bfloat16 ? 1e-2 : type == ElementType::float16 ? 4e-3 : 1e-3;
  answer.atol =
      type == ElementType::bfloat16 || type == ElementType::float16 ? answer.rtol / 2 : 1e-5;
  return answer;
}

fuzz::LoadedCase test_data_case(const fs::path& data_set) {
  const fs::path folder = data_set.parent_path();
  const auto tensor = [&](const char* role, std::size_t number) {
    return load_onnx_tensor(data_set / fmt::format("{}_{}.pb", role, number));
  };
  const Model model(folder / "model.onnx");
  const ModelGraph graph = imported(model, [&] {
    std::vector<Graph::Input> inputs;
    for (const Port& port : model.inputs())
      inputs.push_back(Graph::Input::holding(port.name, tensor("input", inputs.size())));
    return inputs;
  });
  fuzz::LoadedCase loaded =
      case_of(graph, fs::canonical(folder).filename() / data_set.filename(), folder);
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    loaded.test_case.expect.answers[graph.graph.name_of(graph.outputs[i].value)] =
        answer_from(tensor("output", i), graph.outputs[i].type);
  }
  return loaded;
}

/// The folders `test_data_set_N` that lie beside a `model.onnx`.
std::set<fs::path> data_sets_under(const std::string& path) {
  std::set<fs::path> sets;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(path, error), end; entry != end;
       entry.increment(error)) {
    const fs::path& found = entry->path();
    if (found.filename().string().starts_with("test_data_set_") &&
        fs::exists(found.parent_path() / "model.onnx", error))
      sets.insert(found);
  }
  return sets;
}

}  // namespace

bool is_model(const std::string& path) { return extension_of(path) == ".onnx"; }

ModelGraph imported(const Model& model, const std::function<std::vector<Graph::Input>()>& inputs,
                    IdleNodes idle) {
  return model.import(make_cpu_engine(),
                      model.lacks().empty() ? inputs() : std::vector<Graph::Input>(), {}, idle);
}

ModelGraph import_model(const std::string& path, const ModelOptions& options) {
  const Model model(path);
  return within(printable(path),
                [&] { return imported(model, [&] { return options.inputs_for(model); }); });
}

fuzz::LoadedCase load_model_case(const std::string& path, const ModelOptions& options) {
  const ModelGraph model = import_model(path, options);
  fuzz::LoadedCase loaded =
      within(printable(path), [&] { return case_of(model, fs::path(path).stem(), path); });
  loaded.test_case.model = {.file = path};
  loaded.replay_options = options.words;
  return loaded;
}

void save_as_model(const std::string& path, const fuzz::Case& test_case) {
  const Graph& graph = test_case.graph;
  // As weights, they would be folded away by whatever loads the model.
  std::vector<Graph::Input> inputs = graph.inputs();
  for (Graph::Input& input : inputs) input = {input.name, input.spec, {}, input.id};
  write_file(path, encode_onnx({inputs, graph.steps(), graph.outputs()}));
  create_folder(path + ".inputs");
  for (std::size_t i = 0; i < inputs.size(); ++i)
    save_npy(fmt::format("{}.inputs/{}.npy", path, i), *graph.inputs()[i].values());
}

fuzz::LoadedCases load_cases_and_models(const std::vector<std::string>& paths,
                                        const ModelOptions& options) {
  require(options.empty() || std::ranges::any_of(paths, is_model), "only a .onnx file takes{}",
          printable(options.words));
  fuzz::LoadedCases all;
  const auto add = [&](const std::function<fuzz::LoadedCase()>& load) {
    try {
      all.cases.push_back(load());
    } catch (const Error& error) {
      all.errors.emplace_back(error.what());
    }
  };
  for (const std::string& path : paths) {
    if (is_model(path)) {
      add([&] { return load_model_case(path, options); });
      continue;
    }
    const std::set<fs::path> sets = data_sets_under(path);
    for (const fs::path& set : sets)
      add([&] { return within(printable(set.string()), [&] { return test_data_case(set); }); });
    // ONNX's test data has .json files of its own, which are no cases.
    if (!sets.empty()) continue;
    fuzz::LoadedCases more = load_cases({path});
    std::ranges::move(more.cases, std::back_inserter(all.cases));
    std::ranges::move(more.errors, std::back_inserter(all.errors));
  }
  return all;
}

fuzz::LoadedCase load_one_case(const std::string& path, const ModelOptions& options) {
  const fuzz::LoadedCases loaded = load_cases_and_models({path}, options);
  if (!loaded.errors.empty()) throw FileError(loaded.errors.front());
  require(loaded.cases.size() == 1, "{}: there are {} cases, but this command takes one",
          printable(path), loaded.cases.size());
  return loaded.cases.front();
}

}  // namespace lockstep::cli
