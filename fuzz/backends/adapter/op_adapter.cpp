#include "common/base/text.h"
#include "common/formats/element_format.h"
#include "fuzz/backends/adapter/adapter.h"

namespace lockstep::fuzz {
namespace {

/// What sets a valid step apart from the plainest call of its op: `with.empty`, `with.strides`. An
/// outside engine's kernel paths are mostly hidden, so these tell the causes of its findings apart.
/// `attributes` are those that differ from their defaults; `reuses` is whether an earlier step took
/// one of its operands.
PathCounts traits_of(const Case& test_case, const Step& step, const Dict& attributes, bool reuses,
                     const std::vector<Threshold>& thresholds) {
  PathCounts traits;
  const auto note = [&](bool holds, std::string_view trait) {
    if (holds) traits["with." + std::string(trait)] = 1;
  };
  const Graph& graph = test_case.graph;
  const Op& op = *step.row;
  const OperandSpecs operands = graph.specs_of(step.operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i]) continue;
    const Shape& shape = operands[i]->shape;
    const Parameter& parameter = op.parameter_at(i);
    note(shape.elements() == 0, "empty");
    note(shape.rank() > 4, "high_rank");
    note(!parameter.dtype && operands[i]->dtype != op.dtypes.front(), name_of(operands[i]->dtype));
    note(parameter.count == Parameter::Count::optional, parameter.name);
    note(graph.maker_of(step.operands[i]) > 0, "computed");
    for (const auto& [name, size] : thresholds)
      note(std::ranges::any_of(shape, [size = size](std::int64_t each) { return each > size; }),
           name);
  }
  note(reuses, "reused");
  note(graph.spec_of(step.result).shape.elements() == 0, "empty");
  for (const auto& [name, value] : attributes) note(true, name);
  for (const auto& [name, value] : test_case.settings)
    note(name.starts_with(outside_setting_prefix), name);
  return traits;
}

using Reason = Refusal::Reason;

Dict spec_to_json(const TensorSpec& spec) {
  return {{"dtype", name_of(spec.dtype)}, {"shape", Value::list_of(spec.shape)}};
}

/// One case on one adapter.
class AdapterSession final : public Machine {
 public:
  AdapterSession(Adapter& adapter, const Case& test_case, const StepObserver& observer)
      : adapter_(adapter), case_(test_case), observer_(observer), aliases_(graph_.value_count()) {}

  Trace run() {
    trace_ = {declared_.info.promises, declared_.info.thresholds};
    bool op_failed = false;
    const Measure measure = [&](StepTrace& step) {
      op_failed |= step.refusal && step.refusal->reason == Reason::failure && !late_fault_;
      step.code = std::exchange(code_, "");
      step.paths = std::exchange(paths_, {});
      step.memory = memory_;
      ++number_;
    };
    trace_run(graph_, *this, measure, observer_, trace_);
    // An op that has failed is the cause, whatever it has left unreadable.
    if (late_fault_ && !op_failed) end_with(*late_fault_);
    return std::move(trace_);
  }

 private:
  /// The adapter never sees a name from a case file.
  struct Alias {
    std::string name;
    bool was_used = false;
  };

  /// A lazy engine fails only when a result is read or released.
  struct LateFault {
    int step;
    Refusal refusal;
  };

  void end_with(const LateFault& fault) {
    StepTrace& last = trace_.steps.at(fault.step);
    for (const StepTrace& later : std::span(trace_.steps).subspan(fault.step + 1))
      last.code += later.code;
    trace_.ending.refusal = last.refusal = fault.refusal;
    trace_.steps.resize(fault.step + 1);
  }

  /// Does something with a value, and puts a failure down to the step that made it.
  void answering_for(Id value, const char* doing, const std::function<void()>& action) {
    if (!adapter_.is_running()) throw Refused(Reason::crash, "the adapter has gone");
    const int maker = graph_.maker_of(value);
    observer_(maker);
    aliases_[value].was_used = true;
    std::optional<Refusal> refusal = attempt(action);
    if (!refusal) return;
    if (refusal->reason != Reason::crash) refusal->reason = Reason::failure;
    refusal->message = fmt::format("{} its result: {}", doing, refusal->message);
    if (!late_fault_ || maker < late_fault_->step) late_fault_ = {maker, *refusal};
    throw Refused(refusal->reason, refusal->message);
  }

  Dict ask(const Dict& request, std::string& code, std::int64_t data_bytes = 0) {
    Dict reply = adapter_.ask(request, data_bytes);
    adapter_.read_reply(request, [&] {
      if (const Value* line = reply.find("code")) code += line->as_string() + "\n";
      if (const Value* paths = reply.find("paths")) {
        for (const Value& path : paths->as_list()) ++paths_[path.as_string()];
      }
      if (const Value* error = reply.find("error")) refuse(request, error->as_dict());
      if (request.at("call") != Value("read")) note_memory(reply);
    });
    return reply;
  }

  [[noreturn]] void refuse(const Dict& request, const Dict& error) const {
    const auto [reason, message] = refusal_from(error);
    const Value* op = request.find("op");
    const bool excused = op != nullptr && declared_.ops.at(op->as_string()).partial;
    if (reason == Reason::unsupported && !excused)
      throw Refused(Reason::failure, "it refused what it has declared: " + message);
    throw Refused(reason, message);
  }

  void note_memory(const Dict& reply) {
    const MemoryPromises& counts = declared_.info.promises.memory;
    const auto count = [&](bool declared, const char* key) {
      return declared ? reply.at("memory").as_dict().at(key).as_integer() : 0;
    };
    memory_.stats.tensors = {count(counts.tensors, "tensors"), count(counts.bytes, "bytes")};
    memory_.stats.live = {count(counts.allocations, "allocations"), memory_.stats.tensors.bytes};
    memory_.stats.peak_bytes = memory_.stats.tensors.bytes;
  }

  void load(const Input& input) override {
    const auto position = &input - graph_.inputs().data();
    if (position == 0) {
      ask({{"call", "begin"}, {"settings", adapter_.settings_for(case_)}}, code_);
      trace_.before = memory_;
    }
    check_size(input.spec);
    const std::string& name = aliases_[input.id].name = "x" + std::to_string(position);
    const Dict data{{"data", to_base64(bytes_of(*input.values()))}};
    ask(Dict{{"call", "upload"}, {"name", name}}.overlaid(spec_to_json(input.spec).overlaid(data)),
        code_, input.spec.bytes());
  }

  void check_size(const TensorSpec& spec) const {
    if (spec.shape.elements() > declared_.info.promises.elements)
      throw Refused(Reason::limit, to_string(spec) + " is above its max_elements");
  }

  HostTensor read(Id value) override {
    // The code of a read for the checker goes with the value's own step.
    const bool is_step =
        number_ > 0 && number_ < std::ssize(trace_.steps) && graph_.steps()[number_ - 1].is_read();
    std::string& code = is_step ? code_ : trace_.steps.at(graph_.maker_of(value)).code_to_print;
    const Dict request{{"call", "read"}, {"name", aliases_[value].name}};
    HostTensor values;
    answering_for(value, "reading", [&] {
      const Dict reply = ask(request, code, graph_.spec_of(value).bytes());
      adapter_.read_reply(request, [&] { values = tensor_in(reply); });
    });
    return values;
  }

  /// A dtype that lockstep lacks is a wrong result, and no breach of the protocol.
  static HostTensor tensor_in(const Dict& reply) {
    const std::string& dtype = reply.at("dtype").as_string();
    if (std::ranges::count(enum_names(DType{}), dtype) == 0)
      throw Refused(Reason::failure, "it has the dtype " + quote(dtype));
    const ElementFormat format{type_for(decode<DType>(dtype))};
    return format.decode(from_base64(reply.at("data").as_string()),
                         decode<Dims>(reply.at("shape")));
  }

  void release(Id value) override {
    answering_for(value, "releasing", [&] {
      ask({{"call", "dispose"}, {"name", aliases_[value].name}}, code_);
    });
  }

  void compute(const Step& step) override {
    const bool invalid = number_ == graph_.invalid_step();
    if (invalid && !declared_.info.promises.refuses_invalid)
      throw Refused(Reason::unsupported, "it does not promise to refuse an invalid step");
    if (!invalid && !step.options.has_value())
      throw Refused(Reason::failure, "it accepted an invalid step");

    const Op& op = *step.row;
    const Dict given = attributes_of(op, step);
    const Dict attributes = with_defaults(op, given);
    const std::string why =
        declared_.why_unsupported(op, graph_.specs_of(step.operands), attributes);
    if (!why.empty()) throw Refused(Reason::unsupported, why);
    List names;
    bool reuses = false;
    for (const Id id : step.operands) {
      names.push_back(id == Graph::none ? Value() : Value(aliases_[id].name));
      reuses |= id != Graph::none && aliases_[id].was_used;
    }
    for (const Id id : step.operands) {
      if (id != Graph::none) aliases_[id].was_used = true;
    }
    const TensorSpec& result = graph_.spec_of(step.result);
    check_size(result);
    if (!invalid) paths_ = traits_of(case_, step, given, reuses, declared_.info.thresholds);
    ask({{"call", "run"},
         {"op", op.name},
         {"in", names},
         {"attrs", declared_.attributes_to_send(op, attributes)},
         {"out", aliases_[step.result].name = "t" + std::to_string(number_)},
         {"result", invalid ? Value() : spec_to_json(result)}},
        code_);
  }

  /// In one spelling, and without defaults.
  static Dict attributes_of(const Op& op, const Step& step) {
    try {
      return op.print(op.parse(step.attributes));
    } catch (const InvalidArgument& error) {
      throw Refused(Reason::unsupported, std::string("the protocol cannot carry ") + error.what());
    }
  }

  Adapter& adapter_;
  const Declaration& declared_ = adapter_.declared();
  const Case& case_;
  const Graph& graph_ = case_.graph;
  const StepObserver& observer_;
  std::vector<Alias> aliases_;
  /// The step that is under way, and what it has taken so far.
  int number_ = 0;
  std::string code_;
  PathCounts paths_;
  MemorySample memory_;
  Trace trace_;
  std::optional<LateFault> late_fault_;
};

class OpAdapter final : public AdapterBackend {
 public:
  using AdapterBackend::AdapterBackend;

  bool offers(const Op& op) const override { return declared().ops.contains(op.name); }
  bool takes(const Op& op, const OperandSpecs& operands, const std::any& options) const override {
    return declared().takes(op, operands, options);
  }
  void adapt(const Op& op, Proposal& call, Rng& rng) const override {
    declared().adapt(op, call, rng);
  }

  Trace run(const Case& test_case, const StepObserver& observer) override {
    observer(0);
    return AdapterSession(adapter_->running(), test_case, observer).run();
  }
};

}  // namespace

std::shared_ptr<Backend> make_op_adapter(std::unique_ptr<Adapter> adapter) {
  return std::make_shared<OpAdapter>(std::move(adapter));
}

}  // namespace lockstep::fuzz
