// `diff` for a model and its conversion.

#include <filesystem>

#include <lockstep/cpu.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "fuzz/check/checker.h"
#include "fuzz/conversion/diff.h"
#include "fuzz/report/conversion.h"
#include "tools/cli/commands.h"
#include "tools/cli/whole_models.h"

namespace lockstep::cli {
namespace {

/// The original's inputs, under the converted model's names and rounded to its types.
std::vector<Graph::Input> inputs_for_conversion(const Model& converted,
                                                const std::vector<Graph::Input>& given) {
  std::vector<Port> ports = converted.all_inputs();
  const std::vector<Port> needed = converted.inputs();
  std::erase_if(ports, [&](const Port& port) {
    return std::ranges::count(needed, port.name, &Port::name) == 0 &&
           std::ranges::count(given, port.name, &Graph::Input::name) == 0;
  });
  const auto pairs = fuzz::counterparts(collect<std::string>(ports, &Port::name),
                                        collect<std::string>(given, &Graph::Input::name));
  return collect<Graph::Input>(ports, [&](const Port& port) {
    require(pairs.contains(port.name), "the original has no input like {}", quote(port.name));
    const Graph::Input& input = *std::ranges::find(given, pairs.at(port.name), &Graph::Input::name);
    const bool rounds = input.spec.dtype == DType::float32 && fuzz::is_narrow_float(port.type);
    Graph::Input own{port.name, input.spec,
                     rounds ? fuzz::held_as(port.type, input.values()) : input.values()};
    if (!input.true_values) return own;
    if (input.spec.dtype == DType::int32) {
      const auto [least, greatest] = lowering::range_of(port.type);
      const auto [low, high] = std::ranges::minmax(*input.true_values);
      require(low >= least && high <= greatest, "the input {} has values that do not fit {}",
              quote(port.name), name_of(port.type));
    }
    if (input.spec.dtype == DType::int32 || port.type == ElementType::float64)
      own.true_values = input.true_values;
    return own;
  });
}

fuzz::Observation observe_outside(fuzz::ModelAdapter& adapter, const fuzz::Case& model,
                                  bool wants_values) {
  const auto insist = [&](const std::optional<fuzz::Refusal>& refusal) {
    if (refusal)
      throw DeviceError(fmt::format("{} cannot run {}: {}", printable(adapter.name()),
                                    printable(model.name), printable(refusal->message)));
  };
  const fuzz::ModelAdapter::Reply reply = adapter.run_model(model);
  insist(reply.refusal);
  fuzz::Observation seen{reply.outputs};
  if (!wants_values) return seen;
  const fuzz::Case exposed = adapter.interpret(model, 0).value().exposed();
  const fuzz::Trace trace = adapter.run(exposed, [](int) {});
  insist(trace.any_refusal());
  for (Graph::Id id = 0; id < exposed.graph.value_count(); ++id) {
    if (trace.values[id]) seen.values[exposed.graph.name_of(id)] = trace.values[id];
  }
  return seen;
}

/// The stretches say whether the models mean the same. This says whether the engine computes what
/// one of them means.
void check_engine(const std::shared_ptr<fuzz::Backend>& backend, const fuzz::Case& model,
                  fuzz::ConversionRecord& record) {
  show_progress("checking the engine on " + printable(model.name));
  const fuzz::Verdict verdict =
      fuzz::Checker({backend}, {.simulator = cpu_engine_factory()})(model);
  std::vector<fuzz::Culprit>& failures = record.failures;
  // Without a slip, the outputs' error is the engine's doing before it is that of the types.
  auto place = std::ranges::find_if(
      failures, [](const auto& each) { return each.cause != fuzz::ConversionCause::slip; });
  for (const fuzz::Finding& finding : verdict.findings) {
    place = 1 + failures.insert(
                    place, {.node = finding.node,
                            .op = finding.op,
                            .kind = finding.kind,
                            .cause = fuzz::ConversionCause::engine,
                            .message = fmt::format("{} computes this node of {} wrongly: {}",
                                                   backend->name(), model.name, finding.message),
                            .nodes = finding.nodes});
  }
  const std::string unchecked =
      verdict.unproven.empty() ? verdict.reason : "unproven at " + fuzz::unproven_text(verdict);
  if (!unchecked.empty())
    record.gaps.push_back({fmt::format("the engine's run of {}: {}", model.name, unchecked)});
}

/// The files of `--out`.
class ExcerptFiles {
 public:
  ExcerptFiles(const std::string& folder, const Paths& in_use)
      : folder_(folder), files_(ResultFiles::in_folder("diff", folder, in_use)) {
    files_.claim(folder_ / "original.onnx");
    files_.claim(folder_ / "converted.onnx");
    files_.claim_folder(folder_ / "inputs");
  }

  /// Gives the command that shows the finding again, or "" if there is no excerpt.
  std::string write(const std::optional<fuzz::Excerpt>& excerpt) {
    std::string replay;
    files_.replace([&] {
      if (!excerpt) return;
      create_folder(folder_ / "inputs");
      write_file(folder_ / "original.onnx", excerpt->original);
      write_file(folder_ / "converted.onnx", excerpt->converted);
      replay = fmt::format("lockstep diff {} {}", shell_word((folder_ / "original.onnx").string()),
                           shell_word((folder_ / "converted.onnx").string()));
      for (const auto& [name, input] : excerpt->inputs) {
        const std::string path = folder_ / "inputs" / (name + ".npy");
        save_npy(path, *input.values, input.type);
        replay += " --input " + shell_word(fmt::format("{}={}", name, path));
      }
    });
    return replay;
  }

 private:
  std::filesystem::path folder_;
  ResultFiles files_;
};

}  // namespace

ExitStatus DiffCommand::diff_models() const {
  require(is_model(files[0]) && is_model(files[1]),
          "diff takes two .onnx files or two reports, and not one of each");
  fuzz::DiffOptions options{.tolerance = tolerance.value_or(fuzz::usual_tolerance),
                            .engine = make_cpu_engine(),
                            .wants_excerpt = !out.empty(),
                            .on_progress = show_progress};
  require(options.tolerance > 0 && std::isfinite(options.tolerance),
          "--tolerance must be a number above 0");
  require(engines.lists.empty() || engines.names().size() == 1, "one engine runs both models");
  const std::string engine = engines.lists.empty() ? "cpu" : engines.names()[0];
  if (engine == "cpu") options.engine = engines.factory(engine)({});

  // Each model is imported as for a run first, which tells of all that is wrong with it.
  Paths read;
  std::array<fuzz::Case, 2> cases;
  std::vector<Graph::Input> inputs;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Model source(files[i]);
    within(printable(files[i]), [&] {
      ImportedModel imported = import_model(source, [&] {
        return i == 0 ? model.inputs_for(source) : inputs_for_conversion(source, inputs);
      });
      imported.dry_run();
      warn(remarks_on(imported));
      inputs = imported.inputs();
      std::ranges::copy(imported.files, std::back_inserter(read));
      cases[i] = fuzz::case_for_file(files[i], inputs);
      if (engine != "cpu") cases[i] = fuzz::with_graph(cases[i], imported);
    });
    cases[i].name = files[i];
    read.push_back(files[i]);
    if (i == 0) std::ranges::copy(model.paths(source.all_inputs()), std::back_inserter(read));
  }
  std::optional<ExcerptFiles> excerpt_files;
  if (!out.empty()) excerpt_files.emplace(out, outputs.with_reports(read));

  const fuzz::OnnxModel original(*cases[0].model);
  const fuzz::OnnxModel converted(*cases[1].model);
  std::shared_ptr<fuzz::Backend> backend;
  if (is_outside(engine)) {
    const auto adapter = open_for_models(engines, engine);
    options.observed = {observe_outside(*adapter, cases[0], false),
                        observe_outside(*adapter, cases[1], true)};
    backend = adapter;
  } else if (engine != "cpu") {
    const std::shared_ptr<Engine> own = engines.factory(engine)({});
    options.observed = {observe(original, own), observe(converted, own)};
    backend = engines.open_backend(engine, {});
  }

  auto [record, excerpt] = fuzz::diff_models(original, converted, options);
  record.original = files[0];
  record.converted = files[1];
  record.engine = backend ? backend->name() : engine;
  for (std::size_t i = 0; backend && i < cases.size(); ++i) check_engine(backend, cases[i], record);
  if (!record.failures.empty() && record.failures[0].cause == fuzz::ConversionCause::engine)
    excerpt.reset();
  const std::string replay = excerpt_files ? excerpt_files->write(excerpt) : "";

  end_progress();
  show(summarise(record, paint()));
  if (!replay.empty()) show(fmt::format("{:<12} {}\n", "shrunk", printable(replay)));
  Dict result{{"conversion", encode(record)},
              {"failures", encode(record.failures)},
              {"unchecked", collect<Value>(record.gaps, &fuzz::Gap::text)}};
  if (!replay.empty()) result.set("replay", replay);
  outputs.write_json(result);
  if (!outputs.html.empty()) write_file(outputs.html, html_page(record));
  if (record.failures.empty()) return outputs.conclude_with(record.gaps);
  warn(collect<std::string>(record.gaps, [](const fuzz::Gap& gap) { return printable(gap.text); }));
  return found_fault;
}

}  // namespace lockstep::cli
