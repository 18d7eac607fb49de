#include "fuzz/library/proof_count.h"

#include "common/base/numeric.h"
#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

/// So many cases hold over 100 calls, at many ranks and odd sizes.
constexpr std::int64_t enough_cases = 50;

}  // namespace

bool has_finite_value(const HostTensor& result) {
  if (result.dtype() != DType::float32) return result.elements() > 0;
  return std::ranges::any_of(result.values<float>(), [](float x) { return std::isfinite(x); });
}

ProofCount::ProofCount(std::string op, std::int64_t most_cases)
    : op_(std::move(op)), needed_(ceil_div(std::min(most_cases, 4 * enough_cases), 4)) {}

void ProofCount::add(const Case& test_case, const Verdict& verdict, const Trace& trace) {
  const Graph& graph = test_case.graph;
  const auto is_proved = [&](const Step& step) {
    return step.op == op_ && trace.values[step.result] &&
           has_finite_value(*trace.values[step.result]) &&
           std::ranges::count(verdict.unproven, graph.maker_of(step.result), &UnprovenStep::step) ==
               0;
  };
  ++cases_;
  if (verdict.passed() && std::ranges::any_of(graph.steps(), is_proved)) ++proved_;
}

std::string ProofCount::shortfall() const {
  if (is_enough()) return "";
  if (proved_ == 0) return fmt::format("no case proved anything, of {} that ran", cases_);
  return fmt::format("only {} of {} cases proved anything, and a pass needs {}", proved_, cases_,
                     needed_);
}

}  // namespace lockstep::fuzz
