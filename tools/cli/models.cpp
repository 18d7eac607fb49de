#include "tools/cli/models.h"

#include <lockstep/cpu.h>

#include "common/base/files.h"
#include "tools/cli/output.h"

namespace lockstep::cli {
namespace {

using Inputs = std::vector<Graph::Input>;

/// Tried in turn where the usual ranges fail. They suit a root or a logarithm, `acosh`, an
/// exponential, a divisor and an index.
constexpr std::array<std::array<double, 2>, 4> float_ranges{
    {{0, 1}, {1, 2}, {-0.01, 0.01}, {0, 0.01}}};
constexpr std::array<std::array<double, 2>, 2> integer_ranges{{{1, 1}, {0, 0}}};
/// Each try imports the model and runs it.
constexpr int most_tries = 24;

bool is_drawn(const Graph::Input& input) {
  return std::holds_alternative<Graph::Random>(input.source);
}

/// Changes to the ranges of the drawn inputs: first to all of a dtype, and then to one at a time.
struct Redraw {
  Inputs applied_to(Inputs inputs) const {
    for (Graph::Input& input : inputs) {
      if (!is_drawn(input) || input.spec.dtype != dtype || (only && input.name != only)) continue;
      auto& random = std::get<Graph::Random>(input.source);
      std::tie(random.low, random.high) = std::tie(range[0], range[1]);
    }
    return inputs;
  }

  DType dtype;
  std::optional<std::string> only;
  std::array<double, 2> range;
};

std::vector<Redraw> redraws_of(const Inputs& inputs) {
  std::vector<Redraw> together;
  std::vector<Redraw> apart;
  const auto add = [&](DType dtype, std::span<const std::array<double, 2>> ranges) {
    Inputs drawn = inputs;
    std::erase_if(drawn,
                  [&](const auto& each) { return !is_drawn(each) || each.spec.dtype != dtype; });
    for (const auto& range : ranges) {
      if (!drawn.empty()) together.push_back({dtype, std::nullopt, range});
      for (const Graph::Input& input : drawn) {
        if (drawn.size() > 1) apart.push_back({dtype, input.name, range});
      }
    }
  };
  add(DType::float32, float_ranges);
  add(DType::int32, integer_ranges);
  together.insert(together.end(), apart.begin(), apart.end());
  if (together.size() > most_tries) together.resize(most_tries);
  return together;
}

/// How badly its inputs suit it. The worst are those that it may not be given at all.
std::int64_t flaws_of(ImportedModel& model) {
  try {
    return model.dry_run().flaws;
  } catch (const InvalidArgument&) {
    return INT64_MAX;
  }
}

void tell_of_new_ranges(const Inputs& usual, const Inputs& chosen) {
  std::vector<std::string> changes;
  for (std::size_t i = 0; i < usual.size(); ++i) {
    if (!is_drawn(usual[i])) continue;
    const auto& random = std::get<Graph::Random>(chosen[i].source);
    if (encode(random) != encode(std::get<Graph::Random>(usual[i].source)))
      changes.push_back(
          fmt::format("{} from {} to {}", quote(usual[i].name), random.low, random.high));
  }
  if (!changes.empty())
    complain(
        std::array{"note: to keep the model finite and valid, lockstep draws " + join(changes)});
}

}  // namespace

bool is_model(const std::string& path) { return extension_of(path) == ".onnx"; }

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

ImportedModel::ImportedModel(const Model& model, const std::function<Inputs()>& make_inputs,
                             IdleNodes idle)
    : files(model.files()), inputs_(model.lacks().empty() ? make_inputs() : Inputs()) {
  static_cast<ModelGraph&>(*this) = model.import(make_cpu_engine(), inputs_, {}, idle);
}

bool ImportedModel::take_inputs(const Inputs& others) {
  const bool fit = std::ranges::all_of(others, [&](const Graph::Input& input) {
    const auto own = std::ranges::find(inputs_, input.name, &Graph::Input::name);
    const auto decided = deciding.find(input.name);
    return own != inputs_.end() && !own->true_values && !input.true_values &&
           own->spec == input.spec &&
           (decided == deciding.end() || *decided->second == *input.values());
  });
  if (!fit || others.size() != inputs_.size()) return false;
  inputs_ = others;
  dry_run_.reset();
  return true;
}

fuzz::Network ImportedModel::network() const {
  fuzz::Network network{with_inputs(graph, inputs_)};
  for (const Graph::Step& step : network.graph.steps()) {
    const std::string& name = nodes.at(step.name);
    const Node& node = sources.at(name);
    network.nodes.push_back({name, node.op, node.has_fixed_type});
  }
  for (const auto& [value, name] : weights) {
    network.weights[network.graph.id_of(value)] = name;
    if (types.contains(name) && dtype_for(types.at(name)) != DType::float32)
      network.integer_weights.insert(name);
  }
  for (const Graph::Input& input : inputs_)
    network.inputs[network.graph.id_of(input.name)] = input.name;
  for (const Graph::Id guard : guards)
    network.guards.push_back(network.graph.id_of(graph.name_of(guard)));
  return network;
}

const fuzz::DryRun& ImportedModel::dry_run() {
  if (!dry_run_) {
    std::set<std::string> halves;
    for (const auto& [name, node] : sources) {
      if (node.type == ElementType::float16) halves.insert(name);
    }
    dry_run_.emplace(network(), halves, make_cpu_engine());
  }
  check_guards([&](Graph::Id guard) {
    return dry_run_->outputs.at(std::ranges::find(graph.outputs(), guard) -
                                graph.outputs().begin());
  });
  return *dry_run_;
}

ImportedModel import_model(const Model& model, const std::function<Inputs()>& make_inputs,
                           const GraphAdmission& admit, IdleNodes idle) {
  ImportedModel best(model, make_inputs, idle);
  if (admit) admit(best.graph);
  const Inputs usual = best.inputs();
  for (const Redraw& redraw : redraws_of(usual)) {
    if (flaws_of(best) == 0) break;
    try {
      ImportedModel other(
          model, [&] { return redraw.applied_to(best.inputs()); }, idle);
      if (admit) admit(other.graph);
      if (flaws_of(other) < flaws_of(best)) best = std::move(other);
    } catch (const InvalidArgument&) {
      continue;  // Those values decide a shape, and decide it badly.
    }
  }
  tell_of_new_ranges(usual, best.inputs());
  return best;
}

ImportedModel import_model(const std::string& path, const ModelOptions& options,
                           const GraphAdmission& admit) {
  const Model model(path);
  ImportedModel imported = within(printable(path), [&] {
    return import_model(
        model, [&] { return options.inputs_for(model); }, admit);
  });
  imported.files.push_back(path);
  std::ranges::copy(options.paths(model.all_inputs()), std::back_inserter(imported.files));
  return imported;
}

std::vector<std::string> remarks_on(const ModelGraph& model) {
  std::vector<std::string> remarks = model.misdeclared;
  if (model.has_host_steps)
    remarks.emplace_back(
        "its nodes on 64-bit values, and those before them, run on the host, and not on our "
        "engines");
  for (const std::string& node : model.untaken) {
    remarks.push_back(fmt::format(
        "these inputs take only one branch of the If node {}; other inputs must test the other",
        quote(node)));
  }
  return remarks;
}

}  // namespace lockstep::cli
