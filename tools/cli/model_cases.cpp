// Models as cases, and the folders that hold both.

#include <filesystem>

#include <lockstep/npy.h>

#include "common/base/files.h"
#include "common/tensor/read_only.h"
#include "fuzz/onnx/model.h"
#include "tools/cli/whole_models.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view data_set_prefix = "test_data_set_";

void admit_as_case(const Graph& graph) {
  check_size(graph);
  fuzz::check_work(graph);
}

/// `answers` are by the names of the model's outputs.
fuzz::LoadedCase case_of(ImportedModel model, std::string name, const std::string& model_file,
                         fuzz::ByName<fuzz::KnownAnswer> answers = {},
                         const fuzz::ByName<fuzz::Constant>& given = {}) {
  fuzz::Case stated = fuzz::case_for_file(model_file, model.inputs(), given);
  std::tie(stated.name, stated.expect.answers) = std::pair(std::move(name), std::move(answers));
  fuzz::LoadedCase loaded{.test_case = fuzz::with_graph(std::move(stated), model),
                          .file = model_file,
                          .data_files = model.files,
                          .warnings = remarks_on(model)};
  loaded.data_files.push_back(model_file);
  if (loaded.test_case.expect.answers.empty() && model.dry_run().has_empty_outputs())
    loaded.unchecked.emplace_back("its outputs are empty: give inputs with elements");
  // Engines hold a model's halves as floats, and so would pass what no device can run.
  if (const auto& overflow = model.dry_run().overflow) {
    loaded.unchecked.push_back("in float16 the outputs are lost, as " + *overflow +
                               ": keep that node in float32, or give other inputs");
  }
  // A worker maps the weights for itself.
  for (const Graph::Input& input : model.graph.inputs()) {
    if (input.is_constant) drop_pages(*input.values());
  }
  return loaded;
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

/// Host steps test none of our engines, and leave another engine's `float64` without a reference.
void note_host_steps(fuzz::LoadedCase& loaded, const EngineOptions* engines) {
  if (engines == nullptr) return;
  const fuzz::Case& test_case = loaded.test_case;
  if (std::ranges::any_of(engines->names(), is_outside)) {
    within(printable(loaded.file), [&] { fuzz::OnnxModel(*test_case.model).reference(); });
  } else if (test_case.graph.steps().empty() && test_case.expect.answers.empty()) {
    loaded.unchecked.emplace_back("all of it runs on the host: check it on an outside engine");
  }
}

fuzz::LoadedCase test_data_case(const fs::path& model_file, const fs::path& data_set,
                                const EngineOptions* engines) {
  const auto file_of = [&](const char* role, std::size_t number) {
    return data_set / fmt::format("{}_{}.pb", role, number);
  };
  const auto refuse_more = [&](const char* role, std::size_t count) {
    require(!fs::exists(file_of(role, count)), "it has more than the model's {} {}s", count, role);
  };
  const Model model(model_file);
  const ImportedModel imported = import_model(
      model,
      [&] {
        std::vector<Graph::Input> inputs;
        for (const Port& port : model.inputs()) {
          inputs.push_back(
              Graph::Input::holding(port.name, load_onnx_tensor(file_of("input", inputs.size()))));
        }
        refuse_more("input", inputs.size());
        return inputs;
      },
      admit_as_case);
  for (const auto& [name, node] : imported.sources)
    require(!lowering::is_random(node.op),
            "the node {} is random, so no stored output can be expected", quote(name));
  fuzz::ByName<fuzz::KnownAnswer> answers;
  for (std::size_t i = 0; const ModelGraph::Output& output : imported.outputs)
    answers[output.name] = answer_from(load_onnx_tensor(file_of("output", i++)), output.type);
  refuse_more("output", imported.outputs.size());
  const fs::path folder = folder_of(model_file);
  fuzz::LoadedCase loaded =
      case_of(imported, fs::canonical(folder).filename() / data_set.filename(), model_file,
              std::move(answers));
  loaded.file = folder;
  if (imported.has_host_steps) note_host_steps(loaded, engines);
  return loaded;
}

/// Nothing unless only outside engines are chosen, and the model has ops that we lack.
std::optional<fuzz::LoadedCase> case_with_unknown_ops(const std::string& path,
                                                      const ModelOptions& options,
                                                      const EngineOptions* engines) {
  if (engines == nullptr || !std::ranges::all_of(engines->names(), is_outside)) return std::nullopt;
  const Model model(path);
  const std::set<std::string> lacking = model.lacks();
  if (lacking.empty()) return std::nullopt;
  return within(
      printable(path) + ", which needs " + printable(join(lacking)),
      [&]() -> std::optional<fuzz::LoadedCase> {
        std::vector<Graph::Input> inputs = options.inputs_for(model);
        fuzz::ModelParts parts = fuzz::read_model(*fuzz::case_for_file(path, inputs).model);
        if (!parts.definition.lacking_types.empty() ||
            lowering::unknown_results(parts.definition).empty())
          return std::nullopt;
        const auto given =
            open_for_models(*engines, engines->names()[0])->unknown_results(path, parts);
        parts.definition.given = {given.begin(), given.end()};
        ImportedModel imported(Model(std::make_shared<fuzz::Definition>(parts.definition)),
                               [&] { return inputs; });
        admit_as_case(imported.graph);
        std::ranges::copy(options.paths(model.all_inputs()), std::back_inserter(imported.files));
        fuzz::LoadedCase loaded =
            case_of(std::move(imported), fs::path(path).stem(), path, {}, given);
        loaded.replay_options = options.words;
        loaded.unchecked.push_back(fmt::format(
            "lockstep lacks {}, whose results are taken as given: check those nodes in another way",
            printable(join(lacking))));
        return loaded;
      });
}

std::set<fs::path> entries_of(const fs::path& folder, auto is_wanted) {
  std::set<fs::path> entries;
  std::error_code unreadable;  // The walk through the folder has said so.
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (is_wanted(entry.path())) entries.insert(entry.path());
  }
  return entries;
}

bool is_data_set(const fs::path& path) {
  return path.filename().string().starts_with(data_set_prefix) && fs::is_directory(path);
}

/// The model that the data sets in a folder are for: `model.onnx`, or else the only one.
std::optional<fs::path> model_for_data_sets(const fs::path& folder) {
  if (fs::exists(folder / "model.onnx")) return folder / "model.onnx";
  const std::set<fs::path> models = entries_of(folder, is_model);
  return models.size() == 1 ? std::optional(*models.begin()) : std::nullopt;
}

/// A finding is saved as a case and as a model, and only the case has its inputs.
bool is_copy_of_a_case(const fs::path& model_file) {
  constexpr std::size_t up_to_producer = 16;
  return (fs::exists(fs::path(model_file).replace_extension(".json")) ||
          fs::exists(model_file.string() + ".json")) &&
         read_start(model_file, up_to_producer).find("lockstep") != std::string::npos;
}

/// Loads the files that are no case files, but are to be checked.
struct ModelLoader {
  bool operator()(const std::string& file, bool is_in_folder, fuzz::LoadedCases& into) const {
    const auto attempt = [&](const std::function<void()>& load) {
      try {
        load();
      } catch (const Error& error) {
        into.errors.emplace_back(error.what());
      } catch (const std::bad_alloc&) {
        into.errors.push_back(printable(file) + ": it needs more memory than there is");
      }
    };
    const fs::path folder = folder_of(file);
    if (!is_model(file)) {
      if (is_in_folder && fs::path(file).filename() == "output_0.pb" && is_data_set(folder) &&
          !model_for_data_sets(folder_of(folder)))
        into.errors.push_back(printable(folder.string()) + ": there is no model.onnx beside it");
      // ONNX's own tests describe themselves in such a file.
      return is_in_folder && fs::path(file).filename() == "data.json" &&
             !entries_of(folder, is_data_set).empty();
    }
    if (is_in_folder && model_for_data_sets(folder) == fs::path(file)) {
      const std::set<fs::path> sets = entries_of(folder, is_data_set);
      for (const fs::path& set : sets) {
        attempt([&] {
          into.cases.push_back(
              within(printable(set.string()), [&] { return test_data_case(file, set, engines); }));
        });
      }
      if (!sets.empty()) return true;
    }
    attempt([&] {
      if (is_in_folder && is_copy_of_a_case(file)) return;
      has_used_options = true;
      std::optional<fuzz::LoadedCase> partly = case_with_unknown_ops(file, options, engines);
      into.cases.push_back(partly ? std::move(*partly) : load_model_case(file, options, engines));
    });
    return true;
  }

  const ModelOptions& options;
  const EngineOptions* engines;
  bool& has_used_options;
};

}  // namespace

fuzz::LoadedCase load_model_case(const std::string& path, const ModelOptions& options,
                                 const EngineOptions* engines) {
  ImportedModel model = import_model(path, options, admit_as_case);
  const bool has_host_steps = model.has_host_steps;
  fuzz::LoadedCase loaded = within(
      printable(path), [&] { return case_of(std::move(model), fs::path(path).stem(), path); });
  loaded.replay_options = options.words;
  if (has_host_steps) note_host_steps(loaded, engines);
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
                                        const ModelOptions& options, const EngineOptions* engines) {
  bool has_used_options = false;
  fuzz::LoadedCases loaded = load_cases(paths, ModelLoader{options, engines, has_used_options});
  require(options.empty() || has_used_options, "only a .onnx file takes{}",
          printable(options.words));
  return loaded;
}

fuzz::LoadedCase load_one_case(const std::string& path, const ModelOptions& options) {
  const fuzz::LoadedCases loaded = load_cases_and_models({path}, options);
  if (!loaded.errors.empty()) throw FileError(loaded.errors.front());
  require(loaded.cases.size() == 1,
          "{}: there are {} cases, but this command takes one; copy that case to a file of its own",
          printable(path), loaded.cases.size());
  return loaded.cases.front();
}

std::vector<std::string> files_of(const fuzz::LoadedCase& loaded) {
  std::vector<std::string> files = loaded.data_files;
  files.push_back(loaded.file);
  return files;
}

}  // namespace lockstep::cli
