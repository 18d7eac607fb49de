#include <charconv>
#include <filesystem>

#include <lockstep/graph_file.h>
#include <lockstep/npy.h>
#include <lockstep/recorder.h>

#include "common/base/files.h"
#include "common/base/numeric.h"
#include "common/formats/graph_json.h"
#include "common/formats/json.h"

namespace lockstep {
namespace {

/// The double with the fewest digits that still rounds to this float.
double shortest(float value) {
  const std::string text = fmt::format("{}", value);
  double parsed = value;
  std::from_chars(text.data(), text.data() + text.size(), parsed);
  return to_float(parsed) == value ? parsed : value;
}

Value element_json(double value, DType dtype) {
  if (dtype == DType::boolean) return value != 0;
  return dtype == DType::float32 ? shortest(to_float(value)) : value;
}

Dict source_json(const Graph::Input& input, const InputFiler& filer) {
  const DType dtype = input.spec.dtype;
  if (const auto* fill = std::get_if<Graph::Fill>(&input.source))
    return {{"fill", element_json(fill->value, dtype)}};
  if (const auto* ramp = std::get_if<Graph::Ramp>(&input.source)) return {{"ramp", encode(*ramp)}};
  if (const auto* random = std::get_if<Graph::Random>(&input.source))
    return {{"random", print_fields(*random)}};
  const Graph::Listed values = input.values();
  if (Dict elsewhere = filer ? filer(input.name, *values) : Dict(); !elsewhere.empty())
    return elsewhere;
  List data;
  for (std::int64_t i = 0; i < values->elements(); ++i)
    data.push_back(element_json(values->at(i), dtype));
  return {{"data", std::move(data)}};
}

List names_json(const Graph& graph, const std::vector<Graph::Id>& values) {
  List names;
  for (const Graph::Id id : values)
    names.push_back(id == Graph::none ? Value() : Value(graph.name_of(id)));
  return names;
}

}  // namespace

InputFiler filer_beside(const std::string& path, std::size_t number) {
  return [=](const std::string& name, const HostTensor& values) -> Dict {
    constexpr std::int64_t most_listed = 1 << 14;
    if (values.elements() <= most_listed) return {};
    const std::filesystem::path folder = path + ".data";
    const std::string file = fmt::format("{}-{}.npy", number, file_name_for(name));
    create_folder(folder);
    save_npy(folder / file, values);
    return {{"file", (folder.filename() / file).string()}};
  };
}

Dict graph_to_json(const Graph& graph, const Dict& head, const InputFiler& filer) {
  std::vector<Dict::Entry> inputs;
  for (const Graph::Input& input : graph.inputs()) {
    Dict json{{"shape", Value::list_of(input.spec.shape)}};
    if (input.spec.dtype != DType::float32) json.set("dtype", name_of(input.spec.dtype));
    if (input.is_constant) json.set("constant", true);
    inputs.emplace_back(input.name, json.overlaid(source_json(input, filer)));
  }
  List steps;
  for (const Graph::Step& step : graph.steps()) {
    Dict json = step.computes() ? Dict{{"out", step.name}} : Dict();
    json.set("op", step.op);
    json.set("in", names_json(graph, step.operands));
    if (!step.attributes.empty()) json.set("attrs", step.attributes);
    steps.emplace_back(std::move(json));
  }
  Dict json = Dict{{"lockstep", case_format}}.overlaid(head);
  json.set("inputs", Dict(std::move(inputs)));
  json.set("steps", std::move(steps));
  if (!graph.outputs().empty()) json.set("outputs", names_json(graph, graph.outputs()));
  return json;
}

void save_graph(const std::string& path, const Graph& graph, const Dict& settings) {
  require(!graph.inputs().empty(), "the graph has no inputs");
  check_size(graph);
  Dict head = settings.empty() ? Dict() : Dict{{"config", settings}};
  if (graph.invalid_step() != 0) head.set("expect_error", true);
  write_file(path, pretty_json(graph_to_json(graph, head, filer_beside(path, 0))));
}

void Recorder::save(const std::string& path) const {
  check_thread();
  require(!steps_.empty(), "no op has been recorded");
  within("the recording", [&] { save_graph(path, {inputs_, steps_}, engine().info().settings); });
}

}  // namespace lockstep
