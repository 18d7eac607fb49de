#include "fuzz/library/function.h"

#include "fuzz/backends/tracing.h"
#include "fuzz/case/case_files.h"
#include "fuzz/check/checker.h"
#include "fuzz/check/compare.h"
#include "fuzz/generate/values.h"

namespace lockstep::fuzz {
namespace {

const Op& op_of(const Declaration& declared) {
  return builtin_ops().at(declared.ops.begin()->first);
}

Case case_of(const Op& op, const FunctionCall& call) {
  Case single;
  const auto add = [&](const Listed& x) {
    return x ? single.graph.add_input({"", x->spec(), x}) : Graph::none;
  };
  single.graph.add_step({op.name, collect<Id>(call.operands, add), call.attributes});
  check_work(single.graph);
  return single;
}

/// Drawn operands are rounded to the function's format. A user's own go to it as they are.
enum class OperandSource : std::uint8_t { drawn, given };

class FunctionBackend final : public Backend, Machine {
 public:
  FunctionBackend(const Function& function, OperandSource source)
      : function_(function), source_(source) {}

  const std::string& name() const override { return declared().info.name; }
  EngineInfo describe(const Dict& /*settings*/) override { return declared().info; }
  bool takes(const Op& op, const OperandSpecs& operands, const std::any& options) const override {
    return declared().takes(op, operands, options) && function_.takes(operands);
  }
  std::vector<Listed> as_held(std::vector<Listed> operands) const override {
    return function_.as_held(std::move(operands));
  }

  Trace run(const Case& test_case, const StepObserver& observer) override {
    graph_ = &test_case.graph;
    // A kept failure may have a layout that is no longer drawn.
    settings_ =
        declared().info.variations.empty() ? Dict() : declared().settings_from(test_case.settings);
    values_.assign(graph_->value_count(), nullptr);
    Trace trace{declared().info.promises, declared().info.thresholds};
    trace_run(
        *graph_, *this, [](StepTrace&) {}, observer, trace);
    function_.poll();
    return trace;
  }

  /// The calls since it was last cleared, each with its result unless it threw.
  std::vector<std::pair<FunctionCall, Listed>> history;
  std::int64_t calls = 0;

 private:
  const Declaration& declared() const { return function_.declared; }

  void load(const Input& input) override {
    values_[input.id] = source_ == OperandSource::given
                            ? input.values()
                            : held_as(declared().info.promises.storage(), input.values());
  }
  HostTensor read(Id value) override { return *values_[value]; }
  void release(Id value) override { values_[value] = nullptr; }

  void compute(const Step& step) override {
    const bool is_taken = step.options.has_value() &&
                          (source_ == OperandSource::given ||
                           takes(*step.row, graph_->specs_of(step.operands), step.options));
    if (!is_taken) throw Refused(Refusal::Reason::unsupported, "it does not take this call");
    FunctionCall call{
        collect<Listed>(step.operands,
                        [&](Id id) { return id == Graph::none ? nullptr : values_[id]; }),
        {},
        settings_};
    const Dict all = with_defaults(*step.row, step.row->print(step.options));
    for (const FieldInfo& field : step.row->attributes) {
      if (!field.default_value ||
          declared().ops.begin()->second.attributes.find(field.name) != nullptr)
        call.attributes.set(field.name, all.at(field.name));
    }
    ++calls;
    Listed& result = history.emplace_back(call, nullptr).second;
    values_[step.result] = result = std::make_shared<HostTensor>(function_.call(call));
  }

  const Function& function_;
  OperandSource source_;
  const Graph* graph_ = nullptr;
  Dict settings_;
  std::vector<Listed> values_;
};

/// It polls between elements.
OpEntry interruptible(OpEntry entry, const Poll& poll) {
  entry.reference = [reference = entry.reference, &poll](const Operands& in,
                                                         const std::any& options) {
    Expected expected = reference(in, options);
    expected.at = [at = expected.at, &poll, count = 0U](const Index& index) mutable {
      if (++count % (1U << 14) == 0) poll();
      return at(index);
    };
    return expected;
  };
  return entry;
}

class FunctionCheck {
 public:
  FunctionCheck(const Function& function, OperandSource source)
      : backend(std::make_shared<FunctionBackend>(function, source)),
        rules{.entries = &entries_, .simulator = function.simulator},
        function_(function) {
    // A generated case has other ops too, though the function takes none of those.
    if (source == OperandSource::drawn) entries_ = builtin_entries();
    const std::string& op = op_of(function.declared).name;
    entries_[op] = interruptible(builtin_entries().at(op), function.poll);
  }

  Verdict operator()(const Case& test_case) {
    backend->history.clear();
    return Checker({backend}, rules)(test_case);
  }

  /// Puts into words a verdict without a finding.
  FunctionVerdict passed(const FunctionCall& call, const Verdict& verdict) const {
    using Reason = UnprovenStep::Reason;
    FunctionVerdict told{.unproven = verdict.reason, .calls = backend->calls};
    const std::optional<Reason> reason =
        verdict.unproven.empty() ? std::nullopt : std::optional(verdict.unproven[0].reason);
    if (!verdict.passed()) return told;
    if (!verdict.statistical.empty()) told.sensitivity = verdict.statistical[0].sensitivity;
    // Where an operand is empty, no other values would show more.
    const auto is_empty = [](const Listed& x) { return x && x->elements() == 0; };
    const Listed& result = backend->history.at(0).second;
    if (reason != Reason::no_promise && !has_finite_value(*result) && !is_empty(result) &&
        std::ranges::none_of(call.operands, is_empty)) {
      told.unproven = text_of(Reason::no_numbers);
    } else if (reason) {
      told.unproven = text_of(*reason);
    }
    return told;
  }

  FunctionVerdict failed(const Case& test_case, const Finding& finding) {
    const bool recurs = !(*this)(test_case).findings.empty();
    FunctionVerdict verdict{.fault = text_of(finding),
                            .calls = backend->calls,
                            .failing_case = case_to_json(test_case)};
    if (!recurs) verdict.fault += "\nit did not recur when the call was repeated";
    // That may be a probe, whose operands the case does not have.
    for (const auto& [call, result] : backend->history) {
      verdict.failing_call = call;
      if (!result || !check_result(function_, call, *result).fault.empty()) break;
    }
    return verdict;
  }

  std::shared_ptr<FunctionBackend> backend;
  Rules rules;

 private:
  const Function& function_;
  OpEntries entries_;
};

}  // namespace

std::string text_of(const Finding& finding) {
  return finding.message + (finding.pattern.empty() ? "" : "\npattern: " + finding.pattern);
}

std::string text_of(UnprovenStep::Reason reason) {
  using enum UnprovenStep::Reason;
  switch (reason) {
    case no_promise: return "no promise is made on these values";
    case no_numbers: return "every element of the result is NaN or infinite";
    case misplaced_nan: return "NaN and numbers have changed places, where no promise is made";
    case unconfirmed: return "its errors were not those of rounding, but on fresh values they were";
    case wide_bound: return "on these values, rounding alone could move the result by an eighth";
    default: return "";
  }
}

FunctionVerdict check_result(const Function& function, const FunctionCall& call,
                             const HostTensor& result) {
  Function replay = function;
  replay.call = [&, is_first = true](const FunctionCall&) mutable {
    if (!std::exchange(is_first, false)) throw Unsupported("it cannot be called again");
    return result;
  };
  replay.as_held = std::identity();
  FunctionCheck check(replay, OperandSource::given);
  check.rules.probing = Probing::impossible;
  const Verdict verdict = check(case_of(op_of(function.declared), call));
  return verdict.findings.empty() ? check.passed(call, verdict)
                                  : FunctionVerdict{text_of(verdict.findings[0])};
}

std::string check_overflows(const Op& op, const FunctionCall& call,
                            const std::map<std::int64_t, double>& elements,
                            const Promises& promises) {
  if (!promises.special_values) return "";
  const Case single = case_of(op, call);
  const Evaluation exact(builtin_entries().at(op.name), single.graph.steps().front().options,
                         {collect<const HostTensor*>(call.operands, &Listed::get), 0});
  const Evaluation evaluation = exact.under(promises.arithmetic_of(op.name));
  std::string fault;
  std::int64_t flat = 0;
  for_each_index(evaluation.expected().sizes, [&](const Index& at) {
    const auto element = elements.find(flat++);
    if (element == elements.end() || !fault.empty()) return;
    const double got = element->second;
    Allowed allowed = evaluation.expected().at(at);
    // A bound may end at float32's range, and the true value is right wherever it lies.
    allowed.include(Allowed(allowed.value).widened(1));
    if (!allowed.weak && !allowed.accepts(got))
      fault = fmt::format("at {} got {:.9g}, wanted {:.9g}", to_string(at), got, allowed.value);
  });
  return fault;
}

FunctionVerdict check_function(const Function& function, const FunctionCall& call) {
  FunctionCheck check(function, OperandSource::given);
  check.rules.probing = Probing::every_sum;
  const Case single = case_of(op_of(function.declared), call);
  const Verdict verdict = check(single);
  return verdict.findings.empty() ? check.passed(call, verdict)
                                  : check.failed(single, verdict.findings.front());
}

FunctionVerdict fuzz_function(const Function& function, const OpCampaign& campaign) {
  require(campaign.seconds > 0 && campaign.cases > 0, "seconds and cases must be above 0");
  FunctionCheck check(function, OperandSource::drawn);
  const GeneratorConfig config{
      .targets = {op_of(function.declared).name},
      .describe = [&](const Dict&) { return std::vector{function.declared.info}; },
      .takes = std::bind_front(&Backend::takes, check.backend),
      .adapt = std::bind_front(&Declaration::adapt, &function.declared),
      .real_period = 5};
  const auto [passed, proved, failure, shortfall] = fuzz_one_op(std::ref(check), config, campaign);
  FunctionVerdict verdict =
      failure ? check.failed(failure->test_case, failure->finding)
              : FunctionVerdict{.unproven = shortfall, .calls = check.backend->calls};
  std::tie(verdict.cases, verdict.proved) = std::tie(passed, proved);
  return verdict;
}

}  // namespace lockstep::fuzz
