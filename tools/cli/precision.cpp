#include <charconv>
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

/// What `precision` works on.
struct Samples {
  /// NaN equals NaN in any format, so such a sample would vouch for every node.
  void add(fuzz::Network network, const fuzz::DryRun& run, const ModelOptions& sample) {
    networks.push_back(std::move(network));
    if (run.has_empty_outputs())
      gaps.push_back(
          {fmt::format("the outputs are empty on {}: give inputs with elements", name_of(sample)),
           true});
    if (!run.without_numbers) return;
    gaps.push_back({fmt::format("even in float32, the node {} gives NaN or infinities on {}: give "
                                "--input values that keep the model finite",
                                quote(*run.without_numbers), name_of(sample)),
                    true});
  }

  static std::string name_of(const ModelOptions& sample) {
    return sample.files.empty() ? "its inputs" : printable(join(sample.files));
  }

  std::vector<fuzz::Network> networks;
  std::vector<fuzz::Gap> gaps;
  /// For a model: the nodes and types of every branch that some sample takes.
  ModelGraph met;
  /// The inputs of the first sample that may have other values.
  std::vector<fuzz::FreeInput> free_inputs;
};

void state_range(const std::string& word, std::vector<fuzz::FreeInput>& inputs,
                 const fuzz::Network& sample) {
  const std::size_t equals = word.rfind('=');
  fuzz::ValueRange range;
  const char* end = word.data() + word.size();
  const auto low = std::from_chars(word.data() + (equals + 1), end, range.low);
  const auto high = std::from_chars(low.ptr + (low.ptr < end ? 1 : 0), end, range.high);
  require(equals != std::string::npos && low.ec == std::errc() && *low.ptr == ',' &&
              high.ec == std::errc() && high.ptr == end && range.low <= range.high &&
              range.largest() <= largest_finite(ElementType::float32),
          "--range takes NAME=LOW,HIGH, not {}", quote(word));
  const std::string name = word.substr(0, equals);
  const auto input = std::ranges::find(inputs, name, &fuzz::FreeInput::name);
  if (input != inputs.end()) {
    input->range = range;
    return;
  }
  const auto names = collect<std::string_view>(
      sample.inputs, [](const auto& each) -> std::string_view { return each.second; });
  require(std::ranges::count(names, name) == 0,
          "the input {} decides a shape or a branch, so give samples in the place of a --range",
          quote(name));
  throw InvalidArgument(unknown_name("input", name, names));
}

Samples samples_of_case(const std::string& path, const ModelOptions& options) {
  const fuzz::Case test_case = load_one_case(path, {}).test_case;
  require(!test_case.model, "it has ONNX nodes, so give the .onnx file that was saved with it");
  const Graph& graph = test_case.graph;
  const auto ports = collect<Port>(graph.inputs(), [](const Graph::Input& input) {
    return Port{input.name, type_for(input.spec.dtype),
                collect<Port::Axis>(input.spec.shape.dims(),
                                    [](std::int64_t size) { return Port::Axis{size}; })};
  });
  Samples samples;
  for (const ModelOptions& sample : options.samples(ports)) {
    const std::vector<Graph::Input> given = sample.inputs_in_files(ports, ports);
    auto network = fuzz::Network::of(with_inputs(graph, given));
    // Nothing else tells a case's inputs from its weights.
    for (const Graph::Input& input : given) {
      network.inputs[network.graph.id_of(input.name)] = input.name;
      if (samples.networks.empty())
        samples.free_inputs.push_back({input.name, type_for(input.spec.dtype)});
    }
    samples.add(network, fuzz::DryRun(network, {}, make_cpu_engine()), sample);
  }
  return samples;
}

/// The graph is only for the values of those that decide a shape or a branch.
std::vector<fuzz::FreeInput> free_inputs_of(const Model& model, const ImportedModel& imported) {
  std::vector<fuzz::FreeInput> inputs;
  for (const Port& port : model.all_inputs()) {
    if (std::ranges::count(imported.inputs(), port.name, &Graph::Input::name) == 0 ||
        imported.deciding.contains(port.name))
      continue;
    const bool can_grow = !port.axes || (!port.axes->empty() && !port.axes->back().size);
    inputs.push_back({.name = port.name, .type = port.type, .can_grow = can_grow});
  }
  return inputs;
}

Samples samples_of_model(const Model& model, const ModelOptions& options) {
  if (!model.lacks().empty()) import_model(model, {});
  Samples samples;
  ModelGraph& met = samples.met;
  std::optional<ImportedModel> latest;
  for (const ModelOptions& sample : options.samples(model.all_inputs())) {
    std::vector<Graph::Input> inputs = sample.inputs_for(model);
    within(Samples::name_of(sample), [&] {
      if (!latest || !latest->take_inputs(inputs) || latest->dry_run().without_numbers) {
        latest = import_model(
            model, [&] { return inputs; }, [](const Graph& graph) { fuzz::check_work(graph); },
            IdleNodes::kept);
        met.sources.insert(latest->sources.begin(), latest->sources.end());
        met.types.insert(latest->types.begin(), latest->types.end());
      }
      if (samples.networks.empty()) samples.free_inputs = free_inputs_of(model, *latest);
      samples.add(latest->network(), latest->dry_run(), sample);
    });
  }
  // Several samples may between them have taken every branch.
  warn(samples.networks.size() == 1 ? remarks_on(*latest) : latest->misdeclared);
  return samples;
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

/// The worst error of the mixed model there, against the model itself.
double error_outside(fuzz::ModelAdapter& engine, const std::string& file, const std::string& mixed,
                     const std::vector<fuzz::Network>& samples,
                     const std::vector<fuzz::VariedSample>& variations) {
  const auto error_on = [&](const fuzz::Network& network) {
    std::vector<Graph::Input> inputs = network.graph.inputs();
    std::erase_if(inputs, [&](const auto& input) { return !network.inputs.contains(input.id); });
    return error_of_mixed(engine, fuzz::case_for_file(file, inputs), mixed);
  };
  double error = 0;
  for (const fuzz::Network& sample : samples) error = std::max(error, error_on(sample));
  for (const fuzz::VariedSample& varied : variations)
    error = std::max(error, varied.counted(error_on(varied.network)));
  return error;
}

/// A cure would pass on an engine that is more exact than the study's, however wrong it was.
void withdraw_verification(fuzz::PrecisionRecord& record, const NarrowArithmetic& engine) {
  if (!record.verified_error || (engine.values && (engine.sums || !record.narrow_sums))) return;
  record.unverified = {std::exchange(record.verified_on, ""),
                       fmt::format("was not seen to {} in {}", engine.values ? "add" : "compute",
                                   name_of(record.format)),
                       *std::exchange(record.verified_error, {})};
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
  std::optional<ResultFiles> mixed_file;
  if (!out.empty()) {
    require(source.has_value(), "--out writes a model, so it needs one, and not a case");
    require(options.format == FloatFormat::float16 || source->opset() >= opset_with_bfloat16,
            "a model in bfloat16 needs opset {}, and this one has {}", opset_with_bfloat16,
            source->opset());
    Paths read = source->files();
    read.push_back(file);
    mixed_file = ResultFiles::around("precision", out, outputs.with_reports(read));
  }
  require(engines.lists.empty() || engines.names().size() == 1, "one engine verifies the cure");
  const std::string verifier = engines.lists.empty() ? "gl" : engines.names()[0];
  require(verifier != "cpu", "the CPU engine holds no halves, so it cannot verify the cure");
  require(source || !is_outside(verifier), "an outside engine verifies a model, and not a case");
  const auto outside =
      is_outside(verifier) && !unverified ? open_for_models(engines, verifier) : nullptr;
  require(ranges.empty() || !only_given,
          "--only-given tries no other values, so it takes no --range");
  auto [samples, gaps, met, free_inputs] = within(printable(file), [&] {
    return source ? samples_of_model(*source, model) : samples_of_case(file, model);
  });
  for (const std::string& word : ranges) state_range(word, free_inputs, samples.front());
  if (!gaps.empty()) {
    outputs.write_json({{"unchecked", collect<Value>(gaps, &fuzz::Gap::text)}});
    if (!outputs.html.empty()) write_file(outputs.html, html_page(gaps));
    return outputs.conclude_with(gaps);
  }
  if (!unverified && !outside && options.format == FloatFormat::float16)
    options.verifier = engines.factory(verifier)({});

  if (only_given) free_inputs.clear();
  const std::vector<fuzz::VariedSample> variations =
      variations_of(samples.front(), free_inputs, options.format, options.make_engine());
  fuzz::PrecisionRecord record = study_precision(samples, variations, options);
  record.name = std::filesystem::path(file).filename();
  const std::string mixed =
      outside || !out.empty() ? retyped_model(file, met, types_in(record)) : "";
  if (outside) {
    record.verified_on = outside->describe({}).device;
    record.verified_error = error_outside(*outside, file, mixed, samples, variations);
  }
  withdraw_verification(record, outside ? narrow_arithmetic_of(*outside, options.format)
                                        : NarrowArithmetic{.values = true});
  end_progress();
  show(summarise(record, paint()));
  outputs.write_json(Dict{{"precision", encode(record)}});
  if (!outputs.html.empty()) write_file(outputs.html, html_page(record));
  if (mixed_file) mixed_file->replace([&] { write_file(out, mixed); });
  if (!record.keep_float32.empty() || !record.holds_on_engine()) return found_fault;
  if (outside && record.unverified) {
    gaps.push_back(
        {fmt::format("{} {}, so it cannot vouch for the model: choose an engine that "
                     "does, or leave --engines out",
                     printable(record.unverified->device), record.unverified->reason)});
  }
  return outputs.conclude_with(gaps);
}

}  // namespace lockstep::cli
