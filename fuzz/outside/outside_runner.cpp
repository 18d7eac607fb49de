#include "fuzz/outside/outside_runner.h"

#include "common/json/records.h"
#include "common/text.h"
#include "fuzz/outside/adapter.h"
#include "fuzz/outside/declaration.h"
#include "fuzz/outside/tensor_json.h"
#include "fuzz/outside/traits.h"

namespace lockstep::fuzz {
namespace {

using Reason = Refusal::Reason;

/// Ends a step.
struct Refused : std::exception {
  Refused(Reason reason, std::string message) : refusal{reason, std::move(message)} {}

  Refusal refusal;
};

/// One case on one adapter.
class Conversation {
 public:
  Conversation(Adapter& adapter, const Declaration& declared, const Case& program,
               const StepObserver& observer)
      : adapter_(adapter),
        observer_(observer),
        declared_(declared),
        program_(program),
        analysis_(program, builtin_ops()) {}

  Trace run(const Dict& settings) {
    trace_ = {declared_.info.promises, declared_.info.thresholds};
    trace_.steps.push_back(traced([&](StepTrace& record) { begin(settings, record); }));
    for (const Step& step : program_.steps) {
      if (trace_.steps.back().refusal) break;
      observer_(static_cast<int>(trace_.steps.size()));
      trace_.steps.push_back(traced([&](StepTrace& record) { perform(step, record); }));
    }
    // An op that has failed is the cause, whatever it has left unreadable.
    const std::optional<Refusal>& last = trace_.steps.back().refusal;
    const bool op_failed = last && last->reason == Reason::failure && !late_fault_;
    trace_.ending = traced([&](StepTrace& record) {
      if (!adapter_.is_running()) throw AdapterLost("the adapter has gone");
      // In the order of their making, since the first that is spoilt may have spoilt the others.
      std::multimap<std::size_t, std::string> names;
      for (const auto& [name, alias] : live_) names.emplace(alias.step, name);
      for (const auto& [step, name] : names) keep(name);
      for (const auto& [step, name] : names) dispose(name, record);
    });
    if (late_fault_ && !op_failed) end_with(*late_fault_);
    return std::move(trace_);
  }

 private:
  /// The adapter never sees a name from a case file.
  struct Alias {
    std::string name;
    /// The step that made it.
    std::size_t step;
  };

  /// A lazy engine fails only when a result is read or released.
  struct LateFault {
    std::size_t step;
    Refusal refusal;
  };

  void end_with(const LateFault& fault) {
    StepTrace& last = trace_.steps.at(fault.step);
    for (const StepTrace& later : std::span(trace_.steps).subspan(fault.step + 1))
      last.code += later.code;
    trace_.ending.refusal = last.refusal = fault.refusal;
    trace_.steps.resize(fault.step + 1);
  }

  /// Does something with a tensor, and puts a failure down to the step that made it.
  void answering_for(const Alias& tensor, const char* doing, const std::function<void()>& action) {
    observer_(static_cast<int>(tensor.step));
    std::optional<Refusal> refusal = traced([&](StepTrace&) { action(); }).refusal;
    if (!refusal) return;
    if (refusal->reason != Reason::crash) refusal->reason = Reason::failure;
    refusal->message = fmt::format("{} its result: {}", doing, refusal->message);
    if (!late_fault_ || tensor.step < late_fault_->step) late_fault_ = {tensor.step, *refusal};
    throw Refused(refusal->reason, refusal->message);
  }

  StepTrace traced(const std::function<void(StepTrace&)>& action) {
    StepTrace record;
    try {
      action(record);
    } catch (const Refused& refused) {
      record.refusal = refused.refusal;
    } catch (const AdapterLost& lost) {
      record.refusal = {Reason::crash, lost.what()};
    }
    record.memory = memory_;
    return record;
  }

  /// `read` of a reply, which is garbled if that throws InvalidArgument.
  auto understand(const Dict& request, auto read) {
    try {
      return read();
    } catch (const InvalidArgument& error) {
      adapter_.give_up(fmt::format("the adapter's reply to {} is garbled: {}",
                                   request.at("call").as_string(), error.what()));
    }
  }

  Dict ask(const Dict& request, StepTrace& record, std::int64_t data_bytes = 0) {
    Dict reply = adapter_.ask(request, data_bytes);
    understand(request, [&] {
      if (const Value* code = reply.find("code")) record.code += code->as_string() + "\n";
      if (const Value* paths = reply.find("paths")) {
        for (const Value& path : paths->as_list()) ++record.paths[path.as_string()];
      }
      if (const Value* error = reply.find("error")) refuse(request, error->as_dict());
      if (request.at("call") != Value("read")) note_memory(reply);
    });
    return reply;
  }

  [[noreturn]] void refuse(const Dict& request, const Dict& error) const {
    constexpr std::array reasons{Reason::invalid, Reason::limit, Reason::unsupported,
                                 Reason::failure};
    const Reason reason =
        reasons.at(index_of_name(error.at("kind"), {"invalid", "limit", "unsupported", "failure"}));
    const Value* op = request.find("op");
    const bool excused = op != nullptr && declared_.ops.at(op->as_string()).partial;
    if (reason == Reason::unsupported && !excused)
      throw Refused(Reason::failure,
                    "it refused what it has declared: " + error.at("message").as_string());
    throw Refused(reason, error.at("message").as_string());
  }

  void note_memory(const Dict& reply) {
    const Counting& counts = declared_.caveats.counting.value();
    const auto count = [&](bool declared, const char* key) {
      return declared ? reply.at("memory").as_dict().at(key).as_integer() : 0;
    };
    memory_.stats.tensors = {count(counts.tensors, "tensors"), count(counts.bytes, "bytes")};
    memory_.stats.live = {count(counts.allocations, "allocations"), memory_.stats.tensors.bytes};
    memory_.stats.peak_bytes = memory_.stats.tensors.bytes;
  }

  void begin(const Dict& settings, StepTrace& record) {
    Dict own;
    try {
      own = declared_.settings_from(settings.overlaid(program_.config));
    } catch (const InvalidArgument& error) {
      throw Refused(Reason::unsupported, error.what());  // The case may be another adapter's.
    }
    ask({{"call", "begin"}, {"settings", own}}, record);
    trace_.before = memory_;
    for (const Input& input : program_.inputs) {
      check_size(input.spec);
      const Alias alias{"x" + std::to_string(live_.size()), 0};
      ask(Dict{{"call", "upload"}, {"name", alias.name}}.overlaid(tensor_to_json(input.values())),
          record, input.spec.bytes());
      live_.emplace(input.name, alias);
    }
  }

  void check_size(const TensorSpec& spec) const {
    if (spec.shape.elements() > declared_.info.promises.elements)
      throw Refused(Reason::limit, to_string(spec) + " is above its max_elements");
  }

  HostTensor read(const std::string& name, StepTrace& record) {
    const Alias& alias = live_.at(name);
    const auto spec = analysis_.specs.find(name);
    const Dict request{{"call", "read"}, {"name", alias.name}};
    HostTensor values;
    answering_for(alias, "reading", [&] {
      const Dict reply =
          ask(request, record, spec == analysis_.specs.end() ? 0 : spec->second.bytes());
      values = understand(request, [&] { return tensor_in(reply); });
    });
    return values;
  }

  /// A dtype that lockstep lacks is a wrong result, and no breach of the protocol.
  static HostTensor tensor_in(const Dict& reply) {
    const std::string& dtype = reply.at("dtype").as_string();
    if (std::ranges::count(enum_names(DType{}), dtype) == 0)
      throw Refused(Reason::failure, "it has the dtype " + quote(dtype));
    return tensor_from_json(reply);
  }

  /// A read for the judge, which is no step of the case. Its code goes with the tensor's own step.
  void keep(const std::string& name) {
    const StepTrace record =
        traced([&](StepTrace& into) { trace_.tensors.emplace(name, read(name, into)); });
    trace_.steps.at(live_.at(name).step).code_to_print += record.code;
    if (record.refusal) throw Refused(record.refusal->reason, record.refusal->message);
  }

  void dispose(const std::string& name, StepTrace& record) {
    const Alias alias = live_.extract(name).mapped();
    answering_for(alias, "releasing", [&] {
      ask({{"call", "dispose"}, {"name", alias.name}}, record);
    });
  }

  void perform(const Step& step, StepTrace& record) {
    if (step.is_read()) {
      record.read = read(step.in[0], record);
    } else if (step.is_dispose()) {
      keep(step.in[0]);
      dispose(step.in[0], record);
    } else {
      compute(step, record);
    }
  }

  void compute(const Step& step, StepTrace& record) {
    const Op& op = builtin_ops().at(step.op);
    const Alias result{"t" + std::to_string(trace_.steps.size()), trace_.steps.size()};
    const bool invalid = std::cmp_equal(result.step, analysis_.invalid_step);
    if (invalid && !declared_.caveats.refuses_invalid)
      throw Refused(Reason::unsupported, "it does not promise to refuse an invalid step");
    if (analysis_.invalid_step != 0 && std::cmp_greater(result.step, analysis_.invalid_step))
      throw Refused(Reason::failure, "it accepted an invalid step");

    const OperandSpecs operands = analysis_.operands_of(step);
    const Dict given = attributes_of(op, step);
    const Dict attributes = with_defaults(op, given);
    const std::string objection = declared_.objection(op, operands, attributes);
    if (!objection.empty()) throw Refused(Reason::unsupported, objection);
    if (!invalid) {
      check_size(analysis_.specs.at(step.out));
      record.paths = traits_of(step, given, program_, analysis_, declared_.info.thresholds);
    }
    List names;
    for (const std::string& name : step.in)
      names.push_back(name.empty() ? Value() : Value(live_.at(name).name));
    ask({{"call", "run"},
         {"op", op.name},
         {"in", names},
         {"attrs", attributes},
         {"out", result.name},
         {"result", invalid ? Value() : spec_to_json(analysis_.specs.at(step.out))}},
        record);
    live_.emplace(step.out, result);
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
  const StepObserver& observer_;
  const Declaration& declared_;
  const Case& program_;
  Analysis analysis_;
  std::map<std::string, Alias> live_;
  MemorySample memory_;
  Trace trace_;
  std::optional<LateFault> late_fault_;
};

class OutsideRunner final : public Runner {
 public:
  OutsideRunner(const std::string& command, Dict settings, const Runners& others)
      : command_(command), adapter_(command), declared_(start()), settings_(std::move(settings)) {
    within("--set", [&] { declared_.settings_from(settings_); });
    const std::string stem = name();
    const auto is_taken = [&] { return std::ranges::count(others, name(), &Runner::name) > 0; };
    for (int number = 2; is_taken(); ++number)
      declared_.info.name = fmt::format("{} {}", stem, number);
  }

  const std::string& name() const override { return declared_.info.name; }
  EngineInfo describe(const Dict& /*config*/) override { return declared_.info; }
  Caveats caveats() const override { return declared_.caveats; }
  std::string language() const override { return declared_.language; }
  bool offers(const Op& op) const override { return declared_.ops.contains(op.name); }
  bool takes(const Op& op, const OperandSpecs& operands, const std::any& options) const override {
    return declared_.objection(op, operands, with_defaults(op, op.print(options))).empty();
  }

  Trace run(const Case& program, const StepObserver& observer) override {
    observer(0);
    if (!adapter_.is_running()) start();
    return Conversation(adapter_, declared_, program, observer).run(settings_);
  }

 private:
  Declaration start() {
    try {
      return Declaration(adapter_.start());
    } catch (const Error& error) {
      throw DeviceError(
          fmt::format("exec:{} could not start: {}", printable(command_), error.what()));
    }
  }

  std::string command_;
  Adapter adapter_;
  Declaration declared_;
  Dict settings_;
};

}  // namespace

std::shared_ptr<Runner> make_outside_runner(const std::string& command, const Dict& settings,
                                            const Runners& others) {
  return std::make_shared<OutsideRunner>(command, settings, others);
}

}  // namespace lockstep::fuzz
