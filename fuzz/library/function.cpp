#include "fuzz/library/function.h"

#include <bit>

#include "common/tensor/rounding.h"
#include "fuzz/case/case_files.h"
#include "fuzz/judge/judge.h"
#include "fuzz/judge/values.h"
#include "fuzz/library/proof_count.h"
#include "fuzz/runners/tracing.h"
#include "fuzz/runners/worker.h"
#include "fuzz/search/generate/generator.h"
#include "fuzz/search/shrink/shrink.h"

namespace lockstep::fuzz {
namespace {

Case case_of(const Op& op, const FunctionCall& call) {
  Case single;
  const auto add = [&](const Listed& x) {
    return x ? single.graph.add_input({"", x->spec(), x}) : Graph::none;
  };
  single.graph.add_step({op.name, collect<Id>(call.operands, add), call.attributes});
  check_work(single.graph);
  return single;
}

std::string text_of(const Finding& finding) {
  return finding.message + (finding.pattern.empty() ? "" : "\npattern: " + finding.pattern);
}

/// Why a result that is within its bounds is still no pass, or "". Where an operand is empty, no
/// other values would show more.
std::string lack_of_numbers(const FunctionCall& call, const HostTensor& result) {
  const auto is_empty = [](const Listed& x) { return x && x->elements() == 0; };
  const bool is_all_there_is =
      result.elements() == 0 || std::ranges::any_of(call.operands, is_empty);
  return is_all_there_is || has_finite_value(result)
             ? ""
             : "every element of the result is NaN or infinite in float32";
}

/// To the nearest, so that a function's own conversion changes nothing.
Listed held_as(FloatFormat format, const Listed& values) {
  if (format == FloatFormat::float32 || values->dtype() != DType::float32) return values;
  auto rounded = std::make_shared<HostTensor>(*values);
  round_to(format, rounded->values<float>());
  return rounded;
}

/// Drawn operands are rounded to the function's format. A user's own go to it as they are.
enum class OperandSource : std::uint8_t { drawn, given };

class FunctionRunner final : public Runner, Machine {
 public:
  FunctionRunner(const Function& function, OperandSource source)
      : function_(function), source_(source) {}

  const Op& op() const { return builtin_ops().at(declared().ops.begin()->first); }
  const std::string& name() const override { return declared().info.name; }
  EngineInfo describe(const Dict& /*settings*/) override { return declared().info; }
  bool takes(const Op& op, const OperandSpecs& operands, const std::any& options) const override {
    const Dict attributes = op.print(options);
    return declared().objection(op, operands, with_defaults(op, attributes)).empty() &&
           !has_special_attribute(declared().info.promises, attributes) &&
           function_.takes(operands);
  }

  std::vector<Listed> as_held(std::vector<Listed> operands) const override {
    return function_.as_held(std::move(operands));
  }

  Trace run(const Case& test_case, const StepObserver& observer) override {
    graph_ = &test_case.graph;
    values_.assign(graph_->value_count(), nullptr);
    Trace trace{declared().info.promises, declared().info.thresholds};
    trace_run(
        *graph_, *this, [](StepTrace&) {}, observer, trace);
    function_.poll();
    if (!first_trace) first_trace = trace;
    return trace;
  }

  /// The calls since it was last cleared, each with its result unless it threw.
  std::vector<std::pair<FunctionCall, Listed>> history;
  /// The first since it was last reset. That is the case's own, and later ones are its probes'.
  std::optional<Trace> first_trace;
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
    if (!step.options.has_value() ||
        !takes(*step.row, graph_->specs_of(step.operands), step.options))
      throw Refused(Refusal::Reason::unsupported, "it does not take this call");
    FunctionCall call{collect<Listed>(
        step.operands, [&](Id id) { return id == Graph::none ? nullptr : values_[id]; })};
    const Dict all = with_defaults(op(), op().print(step.options));
    for (const FieldInfo& field : op().attributes) {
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
  std::vector<Listed> values_;
};

class FunctionJudge {
 public:
  FunctionJudge(const Function& function, OperandSource source)
      : function_(function), runner_(std::make_shared<FunctionRunner>(function, source)) {}

  Verdict operator()(const Case& test_case) {
    runner_->history.clear();
    runner_->first_trace.reset();
    return Judge({runner_}).check(test_case, tally_);
  }

  Aim aim() const {
    return {.targets = {runner_->op().name},
            .describe = [this](const Dict&) { return std::vector{runner_->describe({})}; },
            .takes = std::bind_front(&Runner::takes, runner_),
            .adapt = std::bind_front(&Declaration::adapt, &function_.declared),
            .real_period = 5};
  }
  bool has_proved() { return !tally_.engines[runner_->name()].ops.empty(); }
  /// Of the latest case.
  const Trace& trace() const { return *runner_->first_trace; }
  std::int64_t calls() const { return runner_->calls; }

  FunctionVerdict failed(const Case& test_case, const Finding& finding) {
    const bool recurs = !(*this)(test_case).findings.empty();
    FunctionVerdict verdict{{text_of(finding)}, runner_->calls, 0, 0, case_to_json(test_case)};
    if (!recurs) verdict.ruling.fault += "\nit did not recur when the call was repeated";
    // That may be a probe, whose operands the case does not have.
    for (const auto& [call, result] : runner_->history) {
      verdict.failing_call = call;
      if (!result || !judge_result(runner_->op(), call, *result, function_.declared.info.promises,
                                   function_.poll)
                          .fault.empty())
        break;
    }
    return verdict;
  }

 private:
  const Function& function_;
  std::shared_ptr<FunctionRunner> runner_;
  Tally tally_;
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

}  // namespace

Ruling judge_result(const Op& op, const FunctionCall& call, const HostTensor& result,
                    const Promises& promises, const Poll& poll) {
  const Case single = case_of(op, call);
  const Step& step = single.graph.steps().front();
  const OpEntry entry = interruptible(builtin_entries().at(op.name), poll);
  const Evaluation evaluation(entry, step.options,
                              {collect<const HostTensor*>(call.operands, &Listed::get), 0});
  const Obligation obligation(promises, op.name);
  const Assessment assessment = assess(evaluation, {{&result, obligation}})[0];
  if (assessment.finding) return {text_of(*assessment.finding)};
  if (assessment.weak && assessment.unpromised)
    return {.unproven = "no promise is made on these values"};
  if (std::string lack = lack_of_numbers(call, result); !lack.empty())
    return {.unproven = std::move(lack)};
  if (assessment.weak) return {"", "most of its bounds are wide enough to hide a plain bug"};

  // From here on, the bound of a sum is wider than all that TF32 does to it.
  constexpr std::int64_t blunt = 512;
  const std::int64_t terms = entry.terms(single.graph.specs_of(step.operands), step.options);
  const bool hides_lost_bits = entry.summands == Summands::products && terms >= blunt &&
                               obligation.arithmetic == Arithmetic() && !assessment.is_exact;
  return {"", hides_lost_bits
                  ? fmt::format("the bound of a sum of {} terms lets TF32 through", terms)
                  : ""};
}

std::string judge_overflows(const Op& op, const FunctionCall& call,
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

FunctionVerdict judge_function(const Function& function, const FunctionCall& call) {
  FunctionJudge judge(function, OperandSource::given);
  const Case single = case_of(builtin_ops().at(function.declared.ops.begin()->first), call);
  const Verdict verdict = judge(single);
  if (!verdict.findings.empty()) return judge.failed(single, verdict.findings.front());
  Ruling ruling;
  if (!verdict.passed()) {
    ruling.unproven = verdict.reason;
  } else if (!judge.has_proved()) {
    ruling.unproven = "its bounds are wide enough to hide a plain bug, and no probe covers it";
  } else {
    ruling.unproven = lack_of_numbers(call, *judge.trace().values.back());
    if (!verdict.unproven.empty()) ruling.doubt = "no probe covers its sums";
  }
  return {ruling, judge.calls()};
}

FunctionVerdict fuzz_function(const Function& function, const FunctionCampaign& campaign) {
  require(campaign.seconds > 0 && campaign.cases > 0, "seconds and cases must be above 0");
  FunctionJudge judge(function, OperandSource::drawn);
  const Aim aim = judge.aim();
  ProofCount proofs(aim.targets[0], campaign.cases);
  const double longest = std::max(3 * campaign.seconds, 10.0);
  Stopwatch stopwatch;
  const auto has_time = [&] {
    return stopwatch.seconds() < (proofs.is_enough() ? campaign.seconds : longest);
  };
  std::int64_t passed = 0;
  for (std::int64_t index = campaign.first ? -1 : 0;
       index < campaign.cases && (index <= 0 || has_time()); ++index) {
    const Case test_case =
        index < 0 ? case_from_json(*campaign.first) : generate_case(aim, campaign.seed, index);
    const bool is_cold = judge.calls() == 0;
    const Verdict verdict = judge(test_case);
    // The first call may load a library or start a compiler, and that time tests nothing.
    if (is_cold && judge.calls() > 0) stopwatch = {};
    passed += verdict.passed() ? 1 : 0;
    proofs.add(test_case.exposed(), verdict, judge.trace());
    if (verdict.findings.empty()) continue;
    const Seconds limit(std::clamp(campaign.seconds - stopwatch.seconds() - 1, 2.0, 30.0));
    const Shrunk shrunk =
        shrink(std::ref(judge), test_case, verdict.findings.front(), {.time_limit = limit});
    FunctionVerdict failure = judge.failed(shrunk.test_case, shrunk.finding);
    failure.cases = passed;
    return failure;
  }
  return {{.unproven = proofs.shortfall()}, judge.calls(), passed, proofs.proved()};
}

}  // namespace lockstep::fuzz
