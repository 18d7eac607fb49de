#include "fuzz/conversion/model_run.h"

#include "common/base/collect.h"
#include "common/tensor/rounding.h"
#include "fuzz/reference/families/families.h"

namespace lockstep::fuzz {
namespace {

/// An engine's NaN or infinity would hide all that follows it, so the computed number stays.
HostTensor finite_where_computed(HostTensor shown, const HostTensor& computed) {
  if (shown.dtype() != DType::float32) return shown;
  const std::span<const float> own = computed.values<float>();
  for (std::size_t i = 0; float& value : shown.values<float>()) {
    if (!std::isfinite(value)) value = own[i];
    ++i;
  }
  return shown;
}

}  // namespace

bool is_quantised_op(std::string_view op) {
  constexpr std::array marks{"uantize", "QLinear", "Integer", "QGemm", "QAttention", "NBits"};
  return std::ranges::any_of(marks,
                             [&](const char* mark) { return op.find(mark) != std::string::npos; });
}

bool is_narrow_float(ElementType type) {
  return kind_of(type) == NumberKind::floating && size_of(type) < 4;
}

bool is_narrow_integer(ElementType type) {
  return dtype_for(type) == DType::int32 && significant_bits(type) <= 16;
}

ModelRun::ModelRun(const OnnxModel& model, std::shared_ptr<Engine> engine, Overflow overflow,
                   const ByName<Listed>& shown)
    : model_(model),
      parts_(model.without_functions()),
      engine_(std::move(engine)),
      overflow_(overflow) {
  parts_.prune();
  // Stretches are judged in `float32`. Only the outputs are compared in `float64`.
  for (Input& input : parts_.inputs) {
    if (input.spec.dtype == DType::float32) input.true_values = nullptr;
  }
  reference_ = model.reference_of(parts_);
  name_values();
  run(shown);
  find_roots();
  find_levels();
  find_quantisations();
}

const Step* ModelRun::step_of(Id value) const {
  const int maker = graph().maker_of(value);
  return maker == 0 ? nullptr : &graph().steps()[maker - 1];
}

Listed ModelRun::source_of(Id value) const {
  return std::ranges::lower_bound(graph().inputs(), value, {}, &Input::id)->values();
}

Id ModelRun::id_of(const std::string& name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? Graph::none : found->second;
}

std::span<const ModelValue> ModelRun::outputs() const {
  return std::span(reference_.outputs).first(parts_.definition.body.outputs.size());
}

bool ModelRun::is_product(Id value) const {
  const Step* step = step_of(value);
  if (step == nullptr || !values_[value].varies) return false;
  const OpEntry& entry = builtin_entries().at(step->op);
  return entry.summands == Summands::products &&
         entry.terms_of_longest_sum(graph().specs_of(step->operands), step->options) > 1;
}

int ModelRun::depth_of(const std::set<Id>& values) const {
  std::unordered_map<Id, int> depths;
  int greatest = 0;
  for (const Id id : values) {
    const Step* step = step_of(id);
    if (step == nullptr) continue;
    int depth = 0;
    for (const Id operand : step->operands) depth = std::max(depth, depths[operand]);
    depths[id] = depth + (is_product(id) ? 1 : 0);
    greatest = std::max(greatest, depths[id]);
  }
  return greatest;
}

bool ModelRun::kept_its_shapes() const {
  return std::ranges::all_of(reference_.size_guards,
                             [&](Id guard) { return values_[guard].tensor.read().at(0) != 0; });
}

void ModelRun::name_values() {
  const lowering::Body& body = parts_.definition.body;
  values_.resize(graph().value_count());
  const auto give_name = [&](Id id, const std::string& name, ElementType type, const Node* maker) {
    ids_[name] = id;
    Value& value = values_[id];
    if (value.name.empty())
      std::tie(value.name, value.type, value.node) = std::tie(name, type, maker);
  };

  std::unordered_map<const HostTensor*, std::string> constants;
  for (const auto& [name, constant] : body.constants) constants[constant.values.get()] = name;
  for (const Input& input : graph().inputs()) {
    values_[input.id] = {.type = type_for(input.spec.dtype), .varies = !input.is_constant};
    const auto own = input.is_constant ? constants.find(input.values().get()) : constants.end();
    if (input.is_constant && own == constants.end()) continue;
    const std::string& name = input.is_constant ? own->second : input.name;
    give_name(input.id, name, reference_.types.at(name), nullptr);
    if (const std::optional<Constant> given = parts_.tensor(name))
      values_[input.id].true_values = given->true_values;
  }
  for (const Step& step : graph().steps()) {
    values_[step.result] = {.type = step.source.value().type,
                            .varies = std::ranges::any_of(step.operands, [&](Id id) {
                              return id != Graph::none && values_[id].varies;
                            })};
  }
  ByName<const Node*> makers;
  for (const Node& node : body.nodes) {
    for (const std::string& name : node.outputs) makers[name] = &node;
  }
  const auto varying =
      reference_.has_host_steps ? parts_.varying_values() : std::set<std::string>();
  for (const auto& [name, type, id, true_values] : reference_.outputs) {
    give_name(id, name, type, makers[name]);
    Value& value = values_[id];
    value.is_from_host |= !value.varies && value.node != nullptr && varying.contains(name);
    if (true_values) value.true_values = true_values;
  }
}

Tensor ModelRun::rounded(Id value, const Tensor& exact, bool& overflows) const {
  const ElementType type = values_[value].type;
  if (values_[value].name.empty() || !is_narrow_float(type)) return exact;
  HostTensor held = exact.read();
  const Rounder round(type);
  for (float& element : held.values<float>()) {
    const float nearest = round(element);
    const bool is_beyond = std::isinf(nearest) && std::isfinite(element);
    overflows |= is_beyond;
    if (!is_beyond || overflow_ == Overflow::infinite) element = nearest;
  }
  return engine_->upload(held);
}

void ModelRun::run(const ByName<Listed>& shown) {
  for (const Input& input : graph().inputs())
    values_[input.id].tensor = engine_->upload(*input.values());
  for (const Step& step : graph().steps()) {
    const auto operands = collect<Tensor>(
        step.operands, [&](Id id) { return id == Graph::none ? Tensor() : values_[id].tensor; });
    Value& value = values_[step.result];
    value.tensor =
        rounded(step.result, engine_->run(*step.row, operands, step.options), value.overflows);
    const auto other = shown.find(value.name);
    if (other != shown.end() && other->second->spec() == value.tensor.spec())
      value.tensor = engine_->upload(finite_where_computed(*other->second, value.tensor.read()));
  }
}

std::vector<HostTensor> ModelRun::outputs_with(Id value, const HostTensor& other) const {
  std::unordered_map<Id, Tensor> changed{{value, engine_->upload(other)}};
  const auto tensor_of = [&](Id id) {
    return id == Graph::none ? Tensor() : changed.contains(id) ? changed[id] : values_[id].tensor;
  };
  for (const Step& step : graph().steps()) {
    if (std::ranges::none_of(step.operands, [&](Id id) { return changed.contains(id); })) continue;
    bool overflows = false;
    const Tensor exact =
        engine_->run(*step.row, collect<Tensor>(step.operands, tensor_of), step.options);
    changed[step.result] = rounded(step.result, exact, overflows);
  }
  return collect<HostTensor>(outputs(),
                             [&](const ModelValue& each) { return tensor_of(each.value).read(); });
}

void ModelRun::find_roots() {
  for (Id id = 0; id < graph().value_count(); ++id) {
    values_[id].root = id;
    for (Id from = id; const Step* step = step_of(from);) {
      if (step->op != "reshape" && step->op != "transpose") break;
      from = step->operands[0];
      if (values_[from].name.empty()) continue;
      values_[id].root = values_[from].root;
      break;
    }
  }
}

void ModelRun::find_levels() {
  std::vector<bool> is_stored(values_.size());
  for (Id id = 0; id < graph().value_count(); ++id) {
    const Step* step = step_of(id);
    const bool has_stored_operand = step != nullptr && is_stored[step->operands[0]];
    is_stored[id] =
        graph().spec_of(id).dtype == DType::int32 && (!values_[id].varies || has_stored_operand);
    if (step == nullptr || !is_quantised_op(step->source.value().op)) continue;
    // Packed levels are looked up in a table, by their bytes.
    const bool unpacks = step->op == "gather" && !values_[id].varies &&
                         step_of(step->operands[0]) == nullptr &&
                         values_[step->operands[0]].name.empty();
    values_[id].holds_levels = (unpacks || (step->op == "cast" && has_stored_operand)) &&
                               graph().spec_of(id).dtype == DType::float32;
    // A zero point is exact.
    if (step->op != "add" && step->op != "sub") continue;
    for (Id zero = step->operands[1]; step_of(zero) != nullptr && values_[zero].name.empty();) {
      values_[zero].holds_levels = false;
      const std::string& op = step_of(zero)->op;
      if (builtin_entries().at(op).bound != exact) break;
      zero = step_of(zero)->operands[0];
    }
  }
}

std::optional<Quantisation> ModelRun::quantisation_at(const Node& node,
                                                      std::size_t position) const {
  const auto number_at = [&](std::size_t at, DType dtype) -> std::optional<double> {
    const Id id = id_of(node.inputs[at]);
    if (id == Graph::none || values_[id].varies) return std::nullopt;
    const Tensor& tensor = values_[id].tensor;
    const bool fits = tensor.dtype() == dtype && tensor.shape().elements() == 1;
    return fits ? std::optional(tensor.read().at(0)) : std::nullopt;
  };
  if (position >= node.inputs.size()) return std::nullopt;
  const bool has_zero = position + 1 < node.inputs.size() && !node.inputs[position + 1].empty();
  const std::optional<double> scale = number_at(position, DType::float32);
  const std::optional<double> zero = has_zero ? number_at(position + 1, DType::int32) : 0.0;
  return scale && zero ? std::optional(Quantisation{*scale, *zero}) : std::nullopt;
}

void ModelRun::find_quantisations() {
  for (Value& value : values_) {
    if (value.node == nullptr || value.node->inputs.empty() || !is_narrow_integer(value.type))
      continue;
    const Node& node = *value.node;
    if (!is_quantised_op(node.op)) {
      // A node that moves or pools levels leaves their meaning as it is.
      const Id from = id_of(node.inputs[0]);
      if (from != Graph::none && values_[from].type == value.type)
        value.quantisation = values_[from].quantisation;
      if (!value.quantisation || (node.op != "Resize" && node.op != "Upsample")) continue;
      for (const Step& step : graph().steps()) {
        Value& inner = values_[step.result];
        inner.mixes_levels |= inner.varies && step.source.value().node == node.name;
      }
      continue;
    }
    // The result's scale is the last one, but for an op with any number of operands.
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Id id = id_of(node.inputs[i]);
      if (id == Graph::none || graph().spec_of(id).dtype != DType::float32) continue;
      value.quantisation = quantisation_at(node, i);
      if (node.op.ends_with("Concat")) break;
    }
  }
}

}  // namespace lockstep::fuzz
