#include "common/import/builder.h"

#include "common/base/text.h"
#include "common/ops/axes.h"
#include "common/tensor/read_only.h"

namespace lockstep::lowering {
namespace {

constexpr std::int64_t max_values = 500'000;
constexpr std::int64_t max_elements = std::int64_t{1} << 28;
constexpr std::int64_t max_known_elements = std::int64_t{1} << 30;

ElementType type_among(const Wires& operands, DType dtype) {
  for (const Wire& operand : operands) {
    if (operand && dtype_for(operand.type) == dtype) return operand.type;
  }
  return dtype == DType::float32 ? ElementType::float32
         : dtype == DType::int32 ? ElementType::int64
                                 : ElementType::boolean;
}

/// Gives each value a name of its own.
class Names {
 public:
  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    for (int& count = counts_[wanted]; !taken_.insert(name).second;)
      name = fmt::format("{}#{}", wanted, ++count + 1);
    return name;
  }

 private:
  std::unordered_map<std::string, int> counts_;
  std::set<std::string> taken_;
};

}  // namespace

TensorSpec Wire::spec() const {
  require(builder != nullptr, "an input that it needs is left out");
  require(!items, "it needs a tensor, and gets a sequence or an absent value");
  return builder->graph_.spec_of(id);
}

int Wire::resolved(std::int64_t axis) const { return resolve_axis(axis, rank()); }

Wire Wire::like(double value) const {
  spec();
  return builder->constant(constant_from(std::array{value}, type, {}));
}

Wire Wire::operator()(std::string_view op, const std::any& options) const {
  spec();
  return builder->apply(op, {*this}, options);
}

Wire Builder::add_input(Graph::Input input, ElementType type, Note note) {
  require(graph_.value_count() < max_values, "the model lowers to over {} values", max_values);
  require(input.spec.shape.elements() <= max_elements, "{} has over 2^28 elements",
          to_string(input.spec));
  input.name.clear();
  note.node = node_names_.size() - 1;
  note.input = graph_.inputs().size();
  const Graph::Id id = graph_.add_input(std::move(input));
  notes_.push_back(std::move(note));
  return {this, id, type};
}

Wire Builder::input(const Graph::Input& given, ElementType type) {
  Wire wire = add_input(given, type, {});
  input_names_[wire.id] = given.name;
  if (!given.true_values) return wire;
  require(computes_on_host(), "the input {} has values that engines hold only in 32 bits",
          quote(given.name));
  require(!is_literal() || type != ElementType::float64,
          "the input {} has float64 values that the checker would round", quote(given.name));
  has_host_steps_ = true;
  known(wire);
  return constant({type, given.values(), given.true_values});
}

Wire Builder::constant(const Constant& given) {
  if (given.packed) {
    Wire wire =
        add_input({"", {given.packed->shape, DType::int32}}, given.type, {.is_constant = true});
    packed_.emplace(wire.id, *given.packed);
    return wire;
  }
  return add_input({"", given.values->spec(), given.values}, given.type,
                   {.is_constant = true,
                    .stands_in = given.true_values != nullptr,
                    .values = given.values,
                    .true_values = given.true_values});
}

Wire Builder::constant(ElementType type, const Shape& shape,
                       const std::function<Wide(std::int64_t)>& value_at) {
  count_known(shape);
  return constant(constant_from(value_at, type, shape));
}

void Builder::count_known(const Shape& shape) {
  require(shape.elements() <= max_elements, "{} has over 2^28 elements", to_string(shape));
  require((known_elements_ += shape.elements()) <= max_known_elements,
          "the constants that it computes have over 2^30 elements, which is the limit");
}

Wire Builder::apply(std::string_view op, const Wires& operands, const std::any& options) {
  return settled(add_step(op, operands, options), operands);
}

Wire Builder::add_step(std::string_view op, const Wires& operands, const std::any& options) {
  require(graph_.value_count() < max_values, "the model lowers to over {} values", max_values);
  Note note{.is_constant = true, .node = node_names_.size() - 1};
  for (const Wire& operand : operands) {
    if (!operand) continue;
    note.is_constant &= is_constant(operand);
    if (note.owner() == note.node) note.origin = notes_[operand.id].owner();
  }
  const Graph::Id id = graph_.add_step({std::string(op), collect<Graph::Id>(operands, &Wire::id),
                                        builtin_ops().at(op).print(options)});
  const TensorSpec& spec = graph_.spec_of(id);
  note.type = type_among(operands, spec.dtype);
  notes_.push_back(note);
  require(spec.shape.elements() <= max_elements, "{} has over 2^28 elements", to_string(spec));
  return {this, id, note.type};
}

Wire Builder::as_own(const Wire& wire) {
  const Note& note = notes_.at(wire.id);
  const bool is_own_step = note.node == node_names_.size() - 1 && graph_.maker_of(wire.id) > 0;
  if ((note.is_constant && !is_literal()) || is_own_step) return wire;
  return apply("reshape", {wire}, ShapeOptions{wire.shape()});
}

bool Builder::reads_otherwise(Ambiguity ambiguity) {
  met_[node_names_.back()].insert(ambiguity);
  return interpretation_ && interpretation_->otherwise.contains(ambiguity) &&
         (interpretation_->nodes.empty() || interpretation_->nodes.contains(node_names_.back()));
}

Wire Builder::either(const Wire& usual, const Wire& other) {
  if (!is_literal()) return usual;
  if (!undecided_) undecided_ = usual.as(ElementType::boolean).like(1);
  return apply("where", {undecided_, usual, other}, NoOptions{}).as(usual.type);
}

void Builder::note_quantised(const Wire& floats, const Quantised& from) {
  if (packs_weights_) quantised_.emplace(floats.id, from);
}

const Quantised* Builder::quantised_behind(const Wire& floats) const {
  const auto found = quantised_.find(floats.id);
  return found == quantised_.end() ? nullptr : &found->second;
}

PackedIntegers Builder::packed(const Wire& integers) {
  const auto found = packed_.find(integers.id);
  return found != packed_.end() && found->second.type == integers.type
             ? found->second
             : PackedIntegers::from(known(integers), integers.type);
}

void Builder::guard(const Wire& holds, std::string_view fault) {
  guards_[holds("all", ReduceOptions{}).id] =
      fmt::format("the node {} {}", quote(node_names_.back()), fault);
}

std::vector<Graph::Id> Builder::sources_of(std::vector<Graph::Id> wanted,
                                           const std::function<bool(Graph::Id)>& is_leaf) const {
  std::set<Graph::Id> seen;
  while (!wanted.empty()) {
    const Graph::Id value = wanted.back();
    wanted.pop_back();
    if (value == Graph::none || !seen.insert(value).second) continue;
    if (graph_.maker_of(value) > 0 && !is_leaf(value))
      wanted.insert(wanted.end(), step_of(value).operands.begin(), step_of(value).operands.end());
  }
  return {seen.begin(), seen.end()};
}

Graph::Listed Builder::compute(Graph::Id value) {
  if (const auto packed = packed_.find(value); packed != packed_.end()) {
    count_known(packed->second.shape);
    return std::make_shared<HostTensor>(packed->second.unpacked());
  }
  if (graph_.maker_of(value) == 0) {
    const std::string& name = input_names_.at(value);
    const Graph::Input& input = graph_.inputs()[notes_[value].input];
    require(input.source.index() != 0 || read_,
            "the values of the input {} are needed to import it", quote(name));
    return input.source.index() != 0 ? input.values() : read_(name);
  }
  count_known(graph_.spec_of(value).shape);
  const Graph::Step& step = step_of(value);
  const auto operands = collect<Tensor>(step.operands, [&](Graph::Id id) {
    return id == Graph::none ? Tensor() : folder_.upload_exactly(*notes_[id].values);
  });
  return read_only(
      std::make_shared<HostTensor>(folder_.run(*step.row, operands, step.options).read()));
}

const Graph::Listed& Builder::evaluate(Graph::Id value) {
  require(value != Graph::none, "an input that it needs is left out");
  const auto is_known = [&](Graph::Id id) { return notes_[id].values != nullptr; };
  for (const Graph::Id source : sources_of({value}, is_known)) {
    if (!is_known(source)) notes_[source].values = compute(source);
  }
  return notes_[value].values;
}

const HostTensor& Builder::known(const Wire& wire) {
  wire.spec();
  const HostTensor& values = *evaluate(wire.id);
  const auto is_settled = [&](Graph::Id id) {
    return notes_[id].is_constant || notes_[id].decides;
  };
  for (const Graph::Id source : sources_of({wire.id}, is_settled)) {
    notes_[source].decides = true;
    if (input_names_.contains(source)) deciding_[input_names_[source]] = notes_[source].values;
  }
  return values;
}

std::int64_t Builder::measured(const Wire& count) {
  require(count.shape().elements() == 1, "{} is not a scalar", to_string(count.spec()));
  const double value = evaluate(count.id)->at(0);
  if (!is_constant(count)) {
    guard(apply("equal", {count, count.like(value)}, NoOptions{}),
          "decides a shape, and this engine's rounding decides it otherwise than the CPU's");
    size_guards_.insert(guards_.rbegin()->first);
  }
  return static_cast<std::int64_t>(value);
}

ReferenceGraph Builder::finish(const std::vector<std::string>& output_names, const Wires& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i)
    within("the output " + quote(output_names[i]), [&] { outputs[i].spec(); });
  if (doubles_ == Doubles::kept) check_for_overflow();
  for (std::size_t i = 0; i < outputs.size() && !is_literal(); ++i) {
    if (computes_on_host() && has_true_values(outputs[i])) continue;
    enter(node_names_[notes_[outputs[i].id].node]);
    within(fmt::format("the output {}, from the node {}", quote(output_names[i]),
                       quote(node_names_.back())),
           [&] { require_exact(outputs[i]); });
  }
  std::vector<Graph::Id> wanted = collect<Graph::Id>(outputs, &Wire::id);
  std::erase_if(guards_, [&](const auto& guard) {
    return notes_[guard.first].is_constant && evaluate(guard.first)->at(0) != 0;
  });
  for (const auto& [guard, error] : guards_) wanted.push_back(guard);
  Names names;
  for (const auto& [id, name] : input_names_) {
    names.claim(name);
    wanted.push_back(id);
  }

  // Weights that a step dequantises stay packed.
  const auto is_folded = [&](Graph::Id id) {
    return notes_[id].is_constant &&
           (graph_.maker_of(id) == 0 || (!is_literal() && step_of(id).op != "dequantise"));
  };
  ReferenceGraph done;
  std::unordered_map<Graph::Id, Graph::Id> kept{{Graph::none, Graph::none}};
  for (const Graph::Id id : sources_of(wanted, is_folded)) {
    const std::string& node = node_names_[notes_[id].node];
    if (input_names_.contains(id)) {
      Graph::Input input = graph_.inputs()[notes_[id].input];
      input.name = input_names_[id];
      kept[id] = done.graph.add_input(std::move(input));
      continue;
    }
    const std::string name = names.claim(is_folded(id) ? node + " constant" : node);
    done.nodes[name] = node;
    if (is_folded(id)) {
      kept[id] = done.graph.add_input({name, graph_.spec_of(id), evaluate(id), Graph::none, true});
      continue;
    }
    const Graph::Step& step = step_of(id);
    const auto operands =
        collect<Graph::Id>(step.operands, [&](Graph::Id at) { return kept.at(at); });
    const Note& note = notes_[id];
    kept[id] = done.graph.add_step(
        {.op = step.op,
         .operands = operands,
         .attributes = step.attributes,
         .name = name,
         .source = Graph::Source{node, node_ops_[note.node], note.type, note.is_result}});
    for (const Graph::Id at : step.operands) {
      if (at != Graph::none && notes_[at].is_constant && notes_[at].owner() != notes_[id].node)
        done.weights[done.graph.name_of(kept[at])] = node_names_[notes_[at].owner()];
    }
  }

  for (std::size_t i = 0; i < outputs.size(); ++i)
    done.outputs.push_back({output_names[i], outputs[i].type, kept.at(outputs[i].id),
                            computes_on_host() && stands_in(outputs[i])
                                ? notes_[outputs[i].id].true_values
                                : nullptr});
  for (const auto& [guard, error] : guards_)
    done.guard_errors[done.guards.emplace_back(kept.at(guard))] = error;
  for (const Graph::Id guard : size_guards_) done.size_guards.push_back(kept.at(guard));
  for (const ModelGraph::Output& output : done.outputs) done.graph.add_output(output.value);
  for (const Graph::Id guard : done.guards) done.graph.add_output(guard);
  done.deciding = deciding_;
  done.has_host_steps = has_host_steps_;
  done.met = met_;
  if (kept.contains(undecided_.id)) done.undecided = kept[undecided_.id];
  return done;
}

}  // namespace lockstep::lowering
