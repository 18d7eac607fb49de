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
};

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
    const auto network =
        fuzz::Network::of(with_inputs(graph, sample.inputs_in_files(ports, ports)));
    samples.add(network, fuzz::DryRun(network, {}, make_cpu_engine()), sample);
  }
  return samples;
}

Samples samples_of_model(const Model& model, const ModelOptions& options) {
  if (!model.lacks().empty()) import_model(model, {});
  Samples samples;
  ModelGraph& met = samples.met;
  std::optional<ImportedModel> latest;
  for (const ModelOptions& sample : options.samples(model.all_inputs())) {
    const std::vector<Graph::Input> inputs = sample.inputs_for(model);
    within(Samples::name_of(sample), [&] {
      if (!latest || !latest->take_inputs(inputs) || latest->dry_run().without_numbers) {
        latest = import_model(
            model, [&] { return inputs; }, [](const Graph& graph) { fuzz::check_work(graph); },
            IdleNodes::kept);
        met.sources.insert(latest->sources.begin(), latest->sources.end());
        met.types.insert(latest->types.begin(), latest->types.end());
      }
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
  const auto [samples, gaps, met] = within(printable(file), [&] {
    return source ? samples_of_model(*source, model) : samples_of_case(file, model);
  });
  if (!gaps.empty()) {
    outputs.write_json({{"unchecked", collect<Value>(gaps, &fuzz::Gap::text)}});
    if (!outputs.html.empty()) write_file(outputs.html, html_page(gaps));
    return outputs.conclude_with(gaps);
  }
  if (!unverified && !outside && options.format == FloatFormat::float16)
    options.verifier = engines.factory(verifier)({});

  fuzz::PrecisionRecord record = study_precision(samples, options);
  record.name = std::filesystem::path(file).filename();
  const std::string mixed =
      outside || !out.empty() ? retyped_model(file, met, types_in(record)) : "";
  for (std::size_t i = 0; outside && i < samples.size(); ++i) {
    record.verified_on = outside->describe({}).device;
    const fuzz::Case sample = fuzz::case_for_file(file, samples[i].graph.inputs());
    record.verified_error =
        std::max(record.verified_error.value_or(0), error_of_mixed(*outside, sample, mixed));
  }
  end_progress();
  show(summarise(record, paint()));
  outputs.write_json(Dict{{"precision", encode(record)}});
  if (!outputs.html.empty()) write_file(outputs.html, html_page(record));
  if (mixed_file) mixed_file->replace([&] { write_file(out, mixed); });
  return record.keep_float32.empty() && record.verified_error.value_or(0) <= tolerance
             ? held
             : found_fault;
}

}  // namespace lockstep::cli
