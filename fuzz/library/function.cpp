#include "fuzz/library/function.h"

#include <bit>

#include "common/tensor/half.h"
#include "fuzz/case/case_files.h"
#include "fuzz/judge/judge.h"
#include "fuzz/judge/values.h"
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

/// To the nearest, so that a function's own conversion changes nothing.
Listed held_as(FloatFormat format, const Listed& values) {
  if (format == FloatFormat::float32 || values->dtype() != DType::float32) return values;
  auto rounded = std::make_shared<HostTensor>(*values);
  for (float& x : rounded->values<float>()) {
    const auto bits = std::bit_cast<std::uint32_t>(x);
    if (format == FloatFormat::float16) {
      x = from_half(to_half(x));
    } else if (!std::isnan(x)) {
      x = std::bit_cast<float>((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
    }
  }
  return rounded;
}

class FunctionRunner final : public Runner, Machine {
 public:
  explicit FunctionRunner(const Function& function) : function_(function) {}

  const Op& op() const { return builtin_ops().at(declared().ops.begin()->first); }
  const std::string& name() const override { return declared().info.name; }
  EngineInfo describe(const Dict& /*settings*/) override { return declared().info; }
  bool takes(const Op& op, const OperandSpecs& operands, const std::any& options) const override {
    const Dict attributes = op.print(options);
    return declared().objection(op, operands, with_defaults(op, attributes)).empty() &&
           !has_special_attribute(declared().info.promises, attributes) &&
           function_.takes(operands);
  }

  Trace run(const Case& test_case, const StepObserver& observer) override {
    graph_ = &test_case.graph;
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
    values_[input.id] = held_as(declared().info.promises.storage(), input.values());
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
  const Graph* graph_ = nullptr;
  std::vector<Listed> values_;
};

class FunctionJudge {
 public:
  explicit FunctionJudge(const Function& function)
      : function_(function), runner_(std::make_shared<FunctionRunner>(function)) {}

  Verdict operator()(const Case& test_case) {
    runner_->history.clear();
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
  FunctionVerdict passed(std::string doubt) const {
    return {{"", std::move(doubt)}, runner_->calls};
  }

  FunctionVerdict failed(const Case& test_case, const Finding& finding) {
    const bool recurs = !(*this)(test_case).findings.empty();
    FunctionVerdict verdict{{text_of(finding)}, runner_->calls, 0, case_to_json(test_case)};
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

FunctionVerdict judge_function(const Function& function, const FunctionCall& call) {
  FunctionJudge judge(function);
  const Case single = case_of(builtin_ops().at(function.declared.ops.begin()->first), call);
  const Verdict verdict = judge(single);
  if (!verdict.findings.empty()) return judge.failed(single, verdict.findings.front());
  require(verdict.passed(), "{}", verdict.reason);
  return judge.passed(verdict.unproven.empty() ? ""
                                               : "its bounds are wide, and no probe covers it");
}

FunctionVerdict fuzz_function(const Function& function, const FunctionCampaign& campaign) {
  require(campaign.seconds > 0 && campaign.cases > 0, "seconds and cases must be above 0");
  FunctionJudge judge(function);
  const Stopwatch stopwatch;
  const Aim aim = judge.aim();
  std::int64_t passed = 0;
  for (std::int64_t index = campaign.first ? -1 : 0;
       index < campaign.cases && (index <= 0 || stopwatch.seconds() < campaign.seconds); ++index) {
    const Case test_case =
        index < 0 ? case_from_json(*campaign.first) : generate_case(aim, campaign.seed, index);
    const Verdict verdict = judge(test_case);
    passed += verdict.passed() ? 1 : 0;
    if (verdict.findings.empty()) continue;
    const Seconds limit(std::clamp(campaign.seconds - stopwatch.seconds() - 1, 2.0, 30.0));
    const Shrunk shrunk =
        shrink(std::ref(judge), test_case, verdict.findings.front(), {.time_limit = limit});
    FunctionVerdict failure = judge.failed(shrunk.test_case, shrunk.finding);
    failure.cases = passed;
    return failure;
  }
  FunctionVerdict verdict = judge.passed(judge.has_proved() ? "" : "no case proved anything");
  require(verdict.calls > 0, "no call of {} was found that fits what is stated", aim.targets[0]);
  verdict.cases = passed;
  return verdict;
}

}  // namespace lockstep::fuzz
