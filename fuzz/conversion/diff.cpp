#include "fuzz/conversion/diff.h"

#include "common/base/text.h"
#include "common/tensor/rounding.h"
#include "fuzz/check/compare.h"
#include "fuzz/conversion/host_values.h"

namespace lockstep::fuzz {
namespace {

/// Each effect takes a run of the rest of the model, so only the largest losses get one.
constexpr std::size_t most_losses = 256;

std::vector<Listed> outputs_of(const ModelRun& run) {
  return collect<Listed>(run.outputs(), [&](const ModelValue& output) {
    return std::make_shared<HostTensor>(run[output.value].tensor.read());
  });
}

bool has_value(const ModelRun& run, const std::function<bool(const ModelRun::Value&)>& fits) {
  for (Id id = 0; id < run.graph().value_count(); ++id) {
    if (fits(run[id])) return true;
  }
  return false;
}

/// The outputs of the model as it is, in which an overflow is infinite.
std::vector<Listed> real_outputs(const OnnxModel& model, const ModelRun& run) {
  if (!has_value(run, [](const ModelRun::Value& each) { return is_narrow_float(each.type); })) {
    // The run follows ONNX's formulas to the letter, and some of those cancel.
    const ModelGraph usual = model.imported();
    const NamedTensors results = usual.graph.run(run.engine());
    return collect<Listed>(usual.outputs, [&](const ModelValue& output) {
      return std::make_shared<HostTensor>(results.at(usual.graph.name_of(output.value)).read());
    });
  }
  for (const Input& input : model.parts().inputs) {
    require(!input.true_values || input.spec.dtype != DType::float32,
            "the input {} has float64 values, which a model with narrow floats is not run on",
            quote(input.name));
  }
  if (!has_value(run, &ModelRun::Value::overflows)) return outputs_of(run);
  return outputs_of(ModelRun(model, run.engine().shared_from_this(), Overflow::infinite));
}

Names names_of(const std::vector<const Node*>& nodes) {
  return collect<std::string>(nodes, &Node::name);
}

/// A culprit, and the stretch that shows it.
struct Placed {
  Culprit culprit;
  const Stretch* stretch = nullptr;
};

void sort_by_effect(std::vector<Placed>& all) {
  std::ranges::stable_sort(all, std::greater{},
                           [](const Placed& each) { return each.culprit.effect; });
}

class Differ {
 public:
  Differ(const ModelPair& models, const DiffOptions& options)
      : models_(models),
        original_(models.original),
        converted_(models.converted),
        options_(options) {
    record_.tolerance = options.tolerance;
  }

  ModelDiff run(const std::vector<Listed>& wanted, const std::vector<Listed>& got) {
    pair_inputs();
    pair_outputs(wanted, got);
    if (!original_.kept_its_shapes() || !converted_.kept_its_shapes())
      record_.gaps.push_back({"rounding changes a shape that values decide: give other inputs"});
    alignment_ = align(models_, inputs_, outputs_, [&](double share) {
      options_.on_progress(fmt::format("matching values: {:.0f}%", 100 * share));
    });
    options_.on_progress("measuring the effects on the outputs");
    list_values();
    std::vector<Placed> failures = find_slips();
    const std::vector<Placed> losses =
        find_losses(failures.empty() && record_.error > options_.tolerance);
    if (failures.empty() && record_.error > options_.tolerance)
      failures.push_back(beyond_tolerance(losses));
    record_.failures = collect<Culprit>(failures, &Placed::culprit);
    record_.losses = collect<Culprit>(losses, &Placed::culprit);
    ModelDiff diff{record_};
    if (options_.wants_excerpt && !failures.empty() && failures[0].stretch != nullptr)
      diff.excerpt.emplace(models_, *failures[0].stretch);
    return diff;
  }

 private:
  void pair_inputs() {
    const auto names = [](const OnnxModel& model) {
      return collect<std::string>(model.parts().inputs, &Input::name);
    };
    for (const auto& [own, other] :
         counterparts(names(converted_.model()), names(original_.model()))) {
      const Match match{converted_.id_of(own), original_.id_of(other)};
      if (match.converted != Graph::none && match.original != Graph::none) inputs_.push_back(match);
    }
  }

  void pair_outputs(const std::vector<Listed>& wanted, const std::vector<Listed>& got) {
    const Names originals = collect<std::string>(original_.outputs(), &ModelValue::name);
    const Names own = collect<std::string>(converted_.outputs(), &ModelValue::name);
    const ByName<std::string> pairs = counterparts(own, originals);
    std::set<std::string> unpaired(originals.begin(), originals.end());
    const std::vector<TrueValues> true_wanted = true_outputs(original_);
    const std::vector<TrueValues> true_got = true_outputs(converted_);
    bool has_evidence = false;
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (!pairs.contains(own[i])) {
        record_.gaps.push_back({fmt::format("the original has no output like {}", quote(own[i]))});
        continue;
      }
      const std::size_t k = std::ranges::find(originals, pairs.at(own[i])) - originals.begin();
      unpaired.erase(originals[k]);
      outputs_.push_back({converted_.outputs()[i].value, original_.outputs()[k].value});
      const bool has_same_spec = got[i]->spec() == wanted[k]->spec();
      double error = has_same_spec ? output_error(*got[i], *wanted[k]) : infinity;
      if (has_same_spec && (true_got[i] || true_wanted[k])) {
        const ExactDistance exact(exact_values(*got[i], true_got[i]),
                                  exact_values(*wanted[k], true_wanted[k]));
        const bool is_integer = got[i]->dtype() == DType::int32;
        error = is_integer ? exact.error : std::max(error, exact.error);
        if (is_integer && error > 0) wide_errors_.emplace(outputs_.back().converted, exact);
      }
      record_.outputs.push_back({own[i], error});
      record_.error = std::max(record_.error, error);
      has_evidence |= has_finite_value(*wanted[k]);
      if (wanted[k]->elements() > 0 && lacks_numbers(*wanted[k], true))
        record_.gaps.push_back(
            {fmt::format("the original's output {} is NaN or infinite: give "
                         "--input values that keep the model finite",
                         quote(originals[k]))});
    }
    for (const std::string& name : unpaired)
      record_.gaps.push_back(
          {fmt::format("the converted model has no output like {}", quote(name))});
    if (!has_evidence)
      record_.gaps.push_back({"no output that both models have holds a finite number", true});
  }

  void list_values() {
    for (const auto& [stretch, judgement, is_output] : alignment_.stretches) {
      const Match& match = stretch.result;
      const ModelRun::Value& own = converted_[match.converted];
      if (!judgement.wanted || own.node == nullptr || (is_output && judgement.agrees())) continue;
      const HostTensor real = match.real_value(models_);
      const ModelRun::Value& other = original_[match.original];
      record_.values.push_back({own.node->name, own.node->op, own.name, other.name,
                                added_error(real, judgement),
                                rms_distance(real, other.tensor.read()),
                                judgement.status == Judgement::Status::differs});
    }
  }

  static double added_error(const HostTensor& real, const Judgement& judgement) {
    return real.dtype() == judgement.wanted->dtype() ? rms_distance(real, *judgement.wanted)
                                                     : judgement.distance;
  }

  static double error_between(const std::vector<HostTensor>& got, const ModelRun& run) {
    double error = 0;
    for (std::size_t i = 0; i < got.size(); ++i)
      error = std::max(error, output_error(got[i], run[run.outputs()[i].value].tensor.read()));
    return error;
  }

  /// The error of the original's outputs, if only this stretch erred as `got` does.
  double effect_of(const JudgedStretch& judged, const HostTensor& got) const {
    const Match& match = judged.stretch.result;
    const HostTensor own = original_[match.original].tensor.read();
    const HostTensor moved = own.dtype() == DType::float32
                                 ? with_errors_of(own, got, *judged.judgement.wanted)
                                 : match.real_value(models_);
    return error_between(original_.outputs_with(match.original, moved), original_);
  }

  Culprit culprit_in(const Stretch& stretch, const Node* node) const {
    return {.node = node != nullptr ? node->name : converted_[stretch.result.converted].name,
            .op = node != nullptr ? node->op : "",
            .nodes = names_of(nodes_of(converted_, stretch.own)),
            .original_nodes = names_of(nodes_of(original_, stretch.original))};
  }

  /// Null unless the stretch gives an output whose integers differ, and do not fit 32 bits.
  const ExactDistance* wide_error_of(const JudgedStretch& judged) const {
    const auto found = wide_errors_.find(judged.stretch.result.converted);
    return judged.is_output && found != wide_errors_.end() ? &found->second : nullptr;
  }

  Culprit slip_in(const JudgedStretch& judged, const Blame& blame) const {
    const auto& [stretch, judgement, is_output] = judged;
    Culprit slip = culprit_in(stretch, blame.node);
    slip.message = blame.evidence.empty() ? "" : blame.evidence + "; ";
    // A host step lies before the stretch that takes its result.
    if (blame.node != nullptr && std::ranges::count(slip.nodes, slip.node) == 0)
      slip.nodes.insert(slip.nodes.begin(), slip.node);
    if (const ExactDistance* exact = wide_error_of(judged)) {
      slip.message += exact->message;
      slip.error = slip.effect = exact->error;
      return slip;
    }
    if (judgement.got) {
      slip.message += judgement.message;
      slip.error = judgement.distance;
      slip.effect = effect_of(judged, *judgement.got);
      return slip;
    }
    const ModelRun::Value& own = converted_[stretch.result.converted];
    slip.kind = Fault::shape;
    slip.error = slip.effect = infinity;
    const auto text_of = [](const ModelRun::Value& value) {
      return fmt::format("{}{}", name_of(value.type), to_string(value.tensor.shape()));
    };
    slip.message += fmt::format("the output {} is {}, where the original's is {}", quote(own.name),
                                text_of(own), text_of(original_[stretch.result.original]));
    return slip;
  }

  /// Whether its result has a wrong shape, and is computed from another output that has one.
  bool inherits_its_shape(const JudgedStretch& judged) const {
    const auto is_source = [&](const JudgedStretch& other) {
      const Match& source = other.stretch.result;
      const Stretch& stretch = judged.stretch;
      return !other.judgement.got && source.converted != stretch.result.converted &&
             (stretch.own.contains(source.converted) ||
              (source.original < stretch.result.original &&
               stretch.original.contains(source.original)));
    };
    return !judged.judgement.got && std::ranges::any_of(alignment_.stretches, is_source);
  }

  /// A converter may scale channels in one layer and undo that many layers later. Each such layer
  /// differs, but the model as a whole agrees, and is far nearer than any one of them would leave
  /// it.
  bool do_slips_cancel(const std::vector<Placed>& slips) const {
    if (slips.size() < 2 || !wide_errors_.empty() ||
        !(2 * record_.error < slips.back().culprit.effect))
      return false;
    Matches only_inputs;
    for (const Match& input : inputs_) only_inputs.add(input);
    return std::ranges::all_of(outputs_, [&](const Match& output) {
      return judge(models_, {models_, only_inputs, output}).agrees();
    });
  }

  void add_shifted_weights(std::vector<Placed>& slips) const {
    for (const JudgedStretch& judged : alignment_.stretches) {
      const Judgement& judgement = judged.judgement;
      if (!judgement.agrees() || !judgement.has_quantised_weights) continue;
      const std::optional<Blame> blame = shifted_weights_in(models_, judged.stretch);
      if (!blame) continue;
      Culprit slip = slip_in(judged, *blame);
      slip.message += "these inputs hardly show it";
      slips.push_back({std::move(slip), &judged.stretch});
    }
  }

  std::vector<Placed> find_slips() {
    std::vector<Placed> slips;
    for (const JudgedStretch& judged : alignment_.stretches) {
      const bool is_wide = wide_error_of(judged) != nullptr;
      if (!is_wide && (judged.judgement.agrees() || inherits_its_shape(judged))) continue;
      const std::optional<HostParting> parting =
          is_wide ? parting_before(models_, judged.stretch.result.converted)
                  : host_parting_in(models_, judged.stretch);
      if (parting && parting->follows_floats && judged.judgement.got) {
        record_.gaps.push_back({fmt::format(
            "the node {} could not be judged, as it computes in 64 bits from floats that differ",
            quote(parting->blame.node->name))});
        continue;
      }
      if (!is_wide && judged.judgement.status == Judgement::Status::unknown) {
        const std::vector<const Node*> nodes = nodes_of(converted_, judged.stretch.own);
        record_.gaps.push_back(
            {fmt::format("{} node{} up to the value {} could not be judged, as rounding might "
                         "explain any result",
                         nodes.size(), nodes.size() == 1 ? "" : "s",
                         quote(converted_[judged.stretch.result.converted].name))});
        continue;
      }
      const Blame blame = parting ? parting->blame : blame_for(models_, alignment_, judged);
      // A mask may have any size that is large enough, and so differ to no effect.
      if (Culprit slip = slip_in(judged, blame); slip.effect > 0 || !is_mask(judged))
        slips.push_back({std::move(slip), &judged.stretch});
    }
    add_shifted_weights(slips);
    sort_by_effect(slips);
    std::set<std::string> named;
    std::erase_if(slips,
                  [&](const Placed& each) { return !named.insert(each.culprit.node).second; });
    if (do_slips_cancel(slips)) slips.clear();
    for (MatchedValue& value : record_.values) value.is_slip &= !slips.empty();
    return slips;
  }

  static bool is_mask(const JudgedStretch& judged) {
    const HostTensor& wanted = *judged.judgement.wanted;
    return wanted.dtype() == DType::float32 &&
           std::ranges::any_of(wanted.values<float>(), [](float value) { return value <= -1e4F; });
  }

  /// The node that a stretch's loss goes by: its last product, or else its last node.
  const Node* main_node_of(const Stretch& stretch) const {
    const Node* main = converted_[stretch.result.converted].node;
    const std::vector<const Node*> nodes = nodes_of(converted_, stretch.own);
    for (const Id id : stretch.own) {
      if (!converted_.is_product(id)) continue;
      const auto found =
          std::ranges::find(nodes, converted_.step_of(id)->source->node, &Node::name);
      if (found != nodes.end()) main = *found;
    }
    return main;
  }

  void add_overflows(std::vector<Placed>& losses) const {
    for (Id id = 0; id < converted_.graph().value_count(); ++id) {
      const ModelRun::Value& value = converted_[id];
      if (!value.overflows || value.node == nullptr) continue;
      HostTensor lost = value.tensor.read();
      float largest = 0;
      for (const float each : lost.values<float>())
        largest = std::isfinite(each) ? std::max(largest, std::abs(each)) : largest;
      round_to(value.type, lost.values<float>());
      const auto home = std::ranges::find_if(
          alignment_.stretches, [&](const auto& each) { return each.stretch.own.contains(id); });
      const Stretch* stretch = home == alignment_.stretches.end() ? nullptr : &home->stretch;
      Culprit loss = stretch != nullptr ? culprit_in(*stretch, value.node)
                                        : Culprit{value.node->name, value.node->op};
      loss.cause = ConversionCause::overflow;
      loss.message = fmt::format("its result reaches {}; {} ends at {}", rough_number(largest),
                                 name_of(value.type), rough_number(largest_finite(value.type)));
      loss.error = infinity;
      loss.effect = error_between(converted_.outputs_with(id, lost), converted_);
      if (loss.effect > 0) losses.push_back({std::move(loss), stretch});
    }
  }

  /// Where no type is narrow, the losses are those of `float32`, and are listed only if they
  /// matter.
  std::vector<Placed> find_losses(bool do_they_matter) const {
    const bool is_narrow = has_value(converted_, [](const ModelRun::Value& value) {
      return is_narrow_float(value.type) ||
             (value.node != nullptr && is_quantised_op(value.node->op));
    });
    if (record_.error == 0 || !(is_narrow || do_they_matter)) return {};
    std::multimap<double, const JudgedStretch*, std::greater<>> by_error;
    for (const JudgedStretch& judged : alignment_.stretches) {
      const Match& match = judged.stretch.result;
      if (!judged.judgement.agrees() || original_[match.original].tensor.dtype() != DType::float32)
        continue;
      const double error = added_error(match.real_value(models_), judged.judgement);
      if (error > (is_narrow ? function_ulps * epsilon : 0)) by_error.emplace(error, &judged);
    }
    std::vector<Placed> losses;
    for (const auto& [error, judged] : by_error) {
      if (losses.size() == most_losses) break;
      const Stretch& stretch = judged->stretch;
      Culprit loss = culprit_in(stretch, main_node_of(stretch));
      // The squares of the two errors add up.
      const double clipping = judged->judgement.clipping;
      const bool clips = 2 * clipping * clipping > error * error;
      loss.cause = clips ? ConversionCause::clipping : ConversionCause::rounding;
      loss.message = fmt::format("it adds an error of {} to {}", rough_number(error),
                                 quote(original_[stretch.result.original].name));
      loss.error = error;
      loss.effect = effect_of(*judged, stretch.result.real_value(models_));
      losses.push_back({std::move(loss), &stretch});
    }
    add_overflows(losses);
    sort_by_effect(losses);
    return losses;
  }

  Placed beyond_tolerance(const std::vector<Placed>& losses) const {
    const std::string lead = fmt::format(
        "there is no slip, but the outputs are beyond the tolerance of {}", options_.tolerance);
    if (!losses.empty()) {
      Placed costliest = losses[0];
      costliest.culprit.message = lead + ", and this node costs most: " + costliest.culprit.message;
      return costliest;
    }
    const auto worst = std::ranges::max_element(record_.outputs, {}, &OutputDistance::error);
    const Node* node = converted_[converted_.id_of(worst->name)].node;
    return {{.node = node != nullptr ? node->name : worst->name,
             .op = node != nullptr ? node->op : "",
             .cause = ConversionCause::rounding,
             .message = lead,
             .effect = record_.error}};
  }

  const ModelPair& models_;
  const ModelRun& original_;
  const ModelRun& converted_;
  const DiffOptions& options_;
  std::vector<Match> inputs_;
  std::vector<Match> outputs_;
  /// By the converted model's output.
  std::map<Id, ExactDistance> wide_errors_;
  Alignment alignment_;
  ConversionRecord record_;
};

}  // namespace

ByName<std::string> counterparts(const Names& converted, const Names& original) {
  ByName<std::string> pairs;
  Names own_rest;
  Names other_rest = original;
  for (const std::string& name : converted) {
    if (std::erase(other_rest, name) > 0 || pairs.contains(name)) {
      pairs[name] = name;
    } else {
      own_rest.push_back(name);
    }
  }
  for (std::size_t i = 0; own_rest.size() == other_rest.size() && i < own_rest.size(); ++i)
    pairs[own_rest[i]] = other_rest[i];
  return pairs;
}

Observation observe(const OnnxModel& model, const std::shared_ptr<Engine>& engine) {
  const ModelRun run(model, engine, Overflow::infinite);
  Observation seen{outputs_of(run)};
  for (Id id = 0; id < run.graph().value_count(); ++id) {
    if (run[id].node != nullptr && run[id].varies)
      seen.values[run[id].name] = std::make_shared<HostTensor>(run[id].tensor.read());
  }
  return seen;
}

ModelDiff diff_models(const OnnxModel& original, const OnnxModel& converted,
                      const DiffOptions& options) {
  const auto& observed = options.observed;
  const ModelRun first(original, options.engine);
  const ModelRun second(converted, options.engine, Overflow::kept_finite,
                        observed ? (*observed)[1].values : ByName<Listed>());
  const ModelPair models(first, second);
  return Differ(models, options)
      .run(observed ? (*observed)[0].outputs : real_outputs(original, first),
           observed ? (*observed)[1].outputs : real_outputs(converted, second));
}

}  // namespace lockstep::fuzz
