#include <filesystem>

#include <lockstep/cpu.h>

#include "common/base/codecs.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "fuzz/precision/study.h"
#include "tools/cli/commands.h"
#include "tools/cli/whole_models.h"

namespace lockstep::cli {
namespace {

/// The first opset in which every op that takes floats takes this one too.
constexpr std::int64_t opset_with_bfloat16 = 22;

/// It shares the weights.
Graph with_inputs(const Graph& graph, const std::vector<Graph::Input>& given) {
  std::vector<Graph::Input> inputs = graph.inputs();
  for (const Graph::Input& fresh : given) {
    Graph::Input& input = *std::ranges::find(inputs, fresh.name, &Graph::Input::name);
    require(fresh.spec == input.spec, "the input {} must be {}, not {}", quote(fresh.name),
            to_string(input.spec), to_string(fresh.spec));
    input.source = fresh.source;
  }
  return {inputs, graph.steps(), graph.outputs()};
}

std::vector<fuzz::Network> samples_of_case(const std::string& path, const ModelOptions& options) {
  const fuzz::Case test_case = load_one_case(path, {}).test_case;
  require(!test_case.has_nodes(),
          "it has ONNX nodes, so give the .onnx file that was saved with it");
  const Graph& graph = test_case.graph;
  const auto ports = collect<Port>(graph.inputs(), [](const Graph::Input& input) {
    return Port{input.name, type_for(input.spec.dtype),
                collect<Port::Axis>(input.spec.shape.dims(),
                                    [](std::int64_t size) { return Port::Axis{size}; })};
  });
  return collect<fuzz::Network>(options.samples(ports), [&](const ModelOptions& sample) {
    return fuzz::Network::of(with_inputs(graph, sample.inputs_in_files(ports, ports)));
  });
}

fuzz::Network network_of(const ModelGraph& model, const std::vector<Graph::Input>& inputs) {
  fuzz::Network network{with_inputs(model.graph, inputs)};
  const Graph& graph = network.graph;
  fuzz::check_work(graph);
  if (!model.guards.empty()) {
    const NamedTensors results = graph.run(make_cpu_engine());
    model.check_guards(
        [&](Graph::Id guard) { return results.at(model.graph.name_of(guard)).read(); });
  }
  for (const Graph::Step& step : graph.steps()) {
    const std::string& name = model.nodes.at(step.name);
    const ModelGraph::Node& node = model.sources.at(name);
    network.nodes.push_back({name, node.op, node.has_fixed_type});
  }
  for (const auto& [value, name] : model.weights) network.weights[graph.id_of(value)] = name;
  for (const Graph::Input& input : inputs) network.inputs[graph.id_of(input.name)] = input.name;
  return network;
}

bool serves(const ModelGraph& model, const std::vector<Graph::Input>& inputs) {
  return std::ranges::all_of(inputs, [&](const Graph::Input& input) {
    const auto& all = model.graph.inputs();
    const auto own = std::ranges::find(all, input.name, &Graph::Input::name);
    const auto deciding = model.deciding.find(input.name);
    return own != all.end() && own->spec == input.spec &&
           (deciding == model.deciding.end() || *deciding->second == *input.values());
  });
}

/// `met` gets the nodes and types of every branch that some sample takes.
std::vector<fuzz::Network> samples_of_model(const Model& model, const ModelOptions& options,
                                            ModelGraph& met) {
  std::optional<ModelGraph> latest;
  if (!model.lacks().empty()) imported(model, {});
  return collect<fuzz::Network>(
      options.samples(model.all_inputs()), [&](const ModelOptions& sample) {
        std::vector<Graph::Input> inputs = sample.inputs_for(model);
        if (!latest || !serves(*latest, inputs)) {
          latest = within(sample.files.empty() ? "its inputs" : printable(join(sample.files)), [&] {
            return imported(
                model, [&] { return inputs; }, IdleNodes::kept);
          });
          met.sources.insert(latest->sources.begin(), latest->sources.end());
          met.types.insert(latest->types.begin(), latest->types.end());
        }
        return network_of(*latest, inputs);
      });
}

std::map<std::string, ElementType> types_in(const fuzz::PrecisionRecord& record) {
  const ElementType narrow =
      record.format == FloatFormat::float16 ? ElementType::float16 : ElementType::bfloat16;
  std::map<std::string, ElementType> types;
  for (const fuzz::NodePrecision& node : record.nodes) {
    if (!node.is_fixed) types[node.name] = node.cause ? ElementType::float32 : narrow;
  }
  return types;
}

}  // namespace

ExitStatus PrecisionCommand::run() const {
  require(tolerance > 0 && std::isfinite(tolerance), "--tolerance must be a number above 0");
  fuzz::StudyOptions options{.format = decode<FloatFormat>(format),
                             .narrow_sums = narrow_sums,
                             .tolerance = tolerance,
                             .make_engine = [this] { return engines.factory("cpu")({}); },
                             .on_progress = show_progress};
  const std::optional<Model> source = is_model(file) ? std::optional(Model(file)) : std::nullopt;
  if (!out.empty()) {
    require(source.has_value(), "--out writes a model, so it needs one, and not a case");
    require(!std::filesystem::exists(out) || !std::filesystem::equivalent(out, file),
            "--out would replace the model");
    require(options.format == FloatFormat::float16 || source->opset() >= opset_with_bfloat16,
            "a model in bfloat16 needs opset {}, and this one has {}", opset_with_bfloat16,
            source->opset());
    check_writable(out);
    remove_dead_drafts(out);
  }
  require(engines.lists.empty() || engines.names().size() == 1, "one engine verifies the cure");
  const std::string verifier = engines.lists.empty() ? "gl" : engines.names()[0];
  require(verifier != "cpu", "the CPU engine holds no halves, so it cannot verify the cure");
  require(source || !is_outside(verifier), "an outside engine verifies a model, and not a case");
  const auto outside =
      is_outside(verifier) && !unverified ? open_for_models(engines, verifier) : nullptr;
  ModelGraph met;
  const std::vector<fuzz::Network> samples = within(printable(file), [&] {
    return source ? samples_of_model(*source, model, met) : samples_of_case(file, model);
  });
  if (!unverified && !outside && options.format == FloatFormat::float16)
    options.verifier = engines.factory(verifier)({});

  fuzz::PrecisionRecord record = study_precision(samples, options);
  record.name = std::filesystem::path(file).filename();
  const std::string mixed =
      outside || !out.empty() ? retyped_model(file, met, types_in(record)) : "";
  for (std::size_t i = 0; outside && i < samples.size(); ++i) {
    record.verified_on = outside->describe({}).device;
    const fuzz::Case sample{.graph = samples[i].graph, .model = fuzz::ModelForm{file}};
    record.verified_error =
        std::max(record.verified_error.value_or(0), error_of_mixed(*outside, sample, mixed));
  }
  end_progress();
  show(summarise(record, paint()));
  outputs.write_json(Dict{{"precision", encode(record)}});
  if (!outputs.html.empty()) write_file(outputs.html, html_page(record));
  if (!out.empty()) write_file(out, mixed);
  return record.keep_float32.empty() && record.verified_error.value_or(0) <= tolerance
             ? held
             : found_fault;
}

}  // namespace lockstep::cli
