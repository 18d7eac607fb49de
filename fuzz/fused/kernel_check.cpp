#include "fuzz/fused/kernel_check.h"

#include "common/base/text.h"
#include "fuzz/backends/tracing.h"
#include "fuzz/check/checker.h"
#include "fuzz/check/compare.h"
#include "fuzz/fused/calls.h"
#include "fuzz/fused/rankings.h"
#include "fuzz/fused/sampling.h"
#include "fuzz/generate/values.h"
#include "fuzz/reference/truth.h"

namespace lockstep::fuzz {
namespace {

const std::string kernel_name = "the kernel";

Verdict failure(Fault kind, std::string message) {
  Verdict verdict;
  verdict.add({.findings = {{.kind = kind, .message = std::move(message), .engine = kernel_name}}});
  return verdict;
}

Promises promises_of(const KernelPromises& declared) {
  Promises promises;
  promises.atol = declared.atol;
  promises.special_values = declared.special_values;
  promises.memory = {false, false, false};
  promises.arithmetic = declared.arithmetic;
  // Each step's source says what it is rounded to.
  promises.arithmetic.results = FloatFormat::float32;
  return promises;
}

/// Whether moderate operands give results so large that another order of work may overflow.
bool blows_up(const std::vector<Listed>& operands, const std::vector<TypedTensor>& results) {
  const auto is_huge = [](const Listed& x) {
    return x->dtype() == DType::float32 && std::ranges::any_of(x->values<float>(), [](float each) {
             return std::isfinite(each) && std::abs(each) > 0x1p64F;
           });
  };
  return std::ranges::any_of(results, is_huge, &TypedTensor::values) &&
         std::ranges::none_of(operands, is_huge);
}

/// Shows only the operands and the results of a graph.
class KernelBackend final : public Backend {
 public:
  struct Call {
    std::vector<Listed> operands;
    std::vector<Listed> results;
  };
  /// Calls the kernel on operands that are near these.
  using Recall = std::function<Call(const std::vector<Listed>&)>;

  KernelBackend(const KernelPromises& declared, FusedKernel kernel, Call first, Recall recall)
      : promises_(promises_of(declared)),
        kernel_(std::move(kernel)),
        first_(std::move(first)),
        recall_(std::move(recall)) {}

  const std::string& name() const override { return kernel_name; }
  EngineInfo describe(const Dict& /*settings*/) override {
    return {.name = kernel_name, .promises = promises_};
  }

  Trace run(const Case& test_case, const StepObserver& /*observer*/) override {
    const Graph& graph = test_case.graph;
    ByName<Id> ids;
    for (Id value = 0; value < graph.value_count(); ++value) ids[graph.name_of(value)] = value;
    Trace trace{.promises = promises_, .rewriting = Rewriting{.kernel = kernel_}};
    trace.steps.resize(graph.steps().size() + 1);
    trace.values.resize(graph.value_count());
    for (const Input& input : graph.inputs()) trace.values[input.id] = input.values();

    Call call = first_;
    const auto for_each = [&](std::vector<Listed>& tensors, auto name_for, auto visit) {
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        if (ids.contains(name_for(i))) visit(tensors[i], trace.values[ids[name_for(i)]]);
      }
    };
    for_each(call.operands, KernelGraph::operand_name,
             [](Listed& own, Listed& seen) { own = seen; });
    if (call.operands != first_.operands)
      trace.steps.back().refusal = attempt([&] { call = recall_(call.operands); });
    const auto show = [](Listed& own, Listed& seen) { seen = own; };
    for_each(call.operands, KernelGraph::operand_name, show);
    for_each(call.results, KernelGraph::result_name, show);
    return trace;
  }

 private:
  Promises promises_;
  FusedKernel kernel_;
  Call first_;
  Recall recall_;
};

KernelBackend::Call cannot_recall(const std::vector<Listed>& /*operands*/) {
  throw Unsupported("it cannot be called again");
}

std::string of_result(std::size_t position, std::size_t count) {
  return count > 1 ? fmt::format("in result {}, ", position) : "";
}

/// What is wrong with the number, the shapes or the types of the results, or "".
std::string spec_fault(const TracedCall& traced, const std::vector<TypedTensor>& got,
                       const KernelPromises& declared) {
  if (got.size() != traced.results.size())
    return fmt::format("it gave {} results, where the reference gives {}", got.size(),
                       traced.results.size());
  for (std::size_t k = 0; k < got.size(); ++k) {
    const Shape& wanted = traced.own_results[k].values->shape();
    std::string fault = type_fault(traced, k, got[k].type, declared);
    if (got[k].values->shape() != wanted)
      fault = fmt::format("got the shape {}, wanted {}", to_string(got[k].values->shape()),
                          to_string(wanted));
    if (!fault.empty()) return of_result(k, got.size()) + fault;
  }
  return "";
}

/// Whether the graph plainly gives what the function itself does. Its constants are `float32`, so
/// a closer agreement cannot be asked for.
bool agrees_with_own_run(const Graph& graph, const std::vector<TypedTensor>& own) {
  bool agrees = true;
  run_in_float64(graph, builtin_entries(), [&](Id value, const Operand& truth) {
    for (std::size_t k = 0; k < own.size(); ++k) {
      if (graph.name_of(value) == KernelGraph::result_name(k))
        agrees &= relative_error(as_tensor(truth), *own[k].values) <= function_ulps * epsilon;
    }
  });
  return agrees;
}

}  // namespace

std::optional<TracedCall> KernelCheck::reused_trace(const std::vector<Listed>& operands,
                                                    double most_work) const {
  constexpr double dear = 128;
  if (!latest_ || latest_->depends_on_values ||
      work_for(*latest_, latest_->results[0]) < dear * most_work)
    return std::nullopt;
  TracedCall call = *latest_;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i]->spec() != call.values[i].values->spec()) return std::nullopt;
    call.values[i].values = operands[i];
  }
  // The slices are then ranked by their size, and any NaN comes first.
  for (TypedTensor& own : call.own_results)
    own.values = std::make_shared<HostTensor>(own.values->spec());
  return call;
}

Verdict KernelCheck::operator()(const Case& call, double most_work,
                                const std::optional<std::vector<TypedTensor>>& given) {
  const std::vector<Listed> operands =
      given ? operands_of(call) : function_.as_held(operands_of(call), call.settings);
  Verdict refused{Verdict::Status::skipped, "the reference does not take these operands"};
  std::optional<TracedCall> traced = reused_trace(operands, most_work);
  const bool is_first = !latest_;
  const bool is_reused = traced.has_value();
  if (!traced) traced = function_.trace(operands);
  if (!traced || (!is_first && blows_up(operands, traced->own_results))) return refused;
  latest_ = traced;

  const auto call_kernel = [&](const std::vector<Listed>& values) {
    ++calls;
    return function_.call(values, call.settings);
  };
  std::vector<TypedTensor> got;
  const Stopwatch stopwatch;
  const std::optional<Refusal> refusal =
      attempt([&] { got = given ? *given : call_kernel(operands); });
  kernel_seconds = stopwatch.seconds();
  function_.poll();
  if (refusal) return failure(Fault::error, refusal->message);
  if (const std::string fault = spec_fault(*traced, got, function_.declared); !fault.empty())
    return failure(Fault::shape, fault);

  const std::vector<Sample> samples = take_samples(*traced, got, most_work);
  const auto sampled = [&](const std::vector<TypedTensor>& results) {
    std::vector<Listed> parts;
    for (std::size_t k = 0; k < samples.size(); ++k) {
      if (k >= results.size() || results[k].values->spec() != got[k].values->spec())
        throw Error("the shape or the type of its result has changed");
      parts.push_back(samples[k].of(results[k].values));
    }
    return parts;
  };
  const std::vector<Listed> judged = sampled(got);
  const auto count = [](const auto& all, auto tensor_of) {
    double total = 0;
    for (const auto& each : all)
      total += static_cast<double>(std::invoke(tensor_of, each)->elements());
    return std::max(total, 1.0);
  };
  judged_share = count(judged, std::identity()) / count(got, &TypedTensor::values);

  const KernelGraph wanted =
      with_roundings(*traced, collect<ElementType>(got, &TypedTensor::type), function_.declared);
  const auto judge = [&](std::vector<Listed> results, KernelBackend::Recall recall) {
    const Checker checker(
        {std::make_shared<KernelBackend>(function_.declared, wanted.kernel,
                                         KernelBackend::Call{operands, std::move(results)},
                                         std::move(recall))},
        {.probing = Probing::impossible, .simulator = function_.simulator});
    Tally unused;
    return checker.check({.graph = wanted.graph}, unused,
                         [&](const Backend*, int) { function_.poll(); });
  };
  Verdict verdict = judge(judged, [&](const std::vector<Listed>& fresh) -> KernelBackend::Call {
    if (given || traced->depends_on_values) return cannot_recall(fresh);
    const std::vector<Listed> held = function_.as_held(fresh, call.settings);
    return {held, sampled(call_kernel(held))};
  });

  // The reference's own result must pass what the kernel's is held to.
  if (is_reused && !verdict.findings.empty()) {
    const std::optional<TracedCall> again = function_.trace(operands);
    if (!again) return refused;
    for (std::size_t k = 0; k < got.size(); ++k)
      traced->own_results[k].values = samples[k].of(again->own_results[k].values);
  }
  if ((is_first || !verdict.findings.empty()) &&
      !agrees_with_own_run(wanted.graph, traced->own_results)) {
    std::vector<Listed> own;
    for (std::size_t k = 0; k < got.size(); ++k)
      own.push_back(held_as(got[k].type, traced->own_results[k].values));
    if (const Verdict own_verdict = judge(own, cannot_recall); !own_verdict.findings.empty()) {
      throw TracingError(
          "lockstep's trace of the reference differs from the reference's own float64 "
          "result, so no kernel can be judged by it: " +
          own_verdict.findings[0].message);
    }
  }

  for (Finding& finding : verdict.findings) {
    const std::size_t k = finding.step - (wanted.graph.steps().size() - got.size()) - 1;
    finding.message = of_result(k, got.size()) + samples.at(k).relocated(text_of(finding));
    finding.pattern.clear();
  }
  for (std::size_t k = 0; k < got.size() && verdict.passed(); ++k) {
    const std::string fault =
        ranking_fault(wanted.graph, wanted.graph.id_of(KernelGraph::result_name(k)), *judged[k],
                      promises_of(function_.declared), wanted.kernel);
    if (!fault.empty())
      return failure(Fault::value, of_result(k, got.size()) + samples[k].relocated(fault));
  }
  return verdict;
}

}  // namespace lockstep::fuzz
