#include "fuzz/fused/checks.h"

#include "common/base/text.h"
#include "fuzz/fused/shrink_call.h"

namespace lockstep::fuzz {
namespace {

/// Drawn calls are many, so each gets this share of the work.
constexpr double drawn_share = 1.0 / 16;

/// Why a verdict without a finding is no pass, or "".
std::string doubt_in(const Verdict& verdict, const std::vector<Listed>& operands) {
  using Reason = UnprovenStep::Reason;
  if (!verdict.passed()) return verdict.reason;
  for (const UnprovenStep& step : verdict.unproven) {
    if (step.reason != Reason::not_probed) return text_of(step.reason);
  }
  const auto is_empty = [](const Listed& x) { return x->elements() == 0; };
  const bool has_numbers = !verdict.proved.empty() || !verdict.unproven.empty();
  return has_numbers || std::ranges::any_of(operands, is_empty) ? "" : text_of(Reason::no_numbers);
}

FunctionVerdict in_words(const Verdict& verdict, const Case& call, const KernelCheck& check) {
  FunctionVerdict told{.judged_share = check.judged_share, .calls = check.calls};
  if (!verdict.findings.empty()) {
    told.fault =
        (call.note.empty() ? "" : "with " + call.note + ": ") + verdict.findings[0].message;
    told.failing_call = {operands_of(call), {}, call.settings};
    return told;
  }
  told.unproven = doubt_in(verdict, operands_of(call));
  for (const StatisticalStep& step : verdict.statistical)
    told.sensitivity = std::max(told.sensitivity, step.sensitivity);
  return told;
}

/// Draws several calls at each shape, and more where a new shape costs a compile.
class CallSequence {
 public:
  CallSequence(const CallSpace& space, const KernelCheck& check, std::int64_t seed)
      : space_(space), check_(check), seed_(seed), sizes_(space.sizes_of(space.examples)) {}

  Case next(std::int64_t index, bool was_refused) {
    constexpr std::int64_t fewest_at_a_shape = 3;
    if (at_shape_ == 1)
      std::tie(first_call_seconds_, since_first_) = std::pair(check_.kernel_seconds, Stopwatch());
    const bool has_paid =
        at_shape_ >= fewest_at_a_shape && since_first_.seconds() >= first_call_seconds_;
    // The user's own shape is the slowest to judge, and its first call loads what all shapes need.
    const bool moves_on = shapes_ == 0 ? at_shape_ >= 2 : has_paid || was_refused;
    if (index == 0) return ++at_shape_, call_of(space_.examples, {{"layout", "given"}});
    if (moves_on) {
      draw_case(seed_, -++shapes_, [&](const rc::Random& random) {
        ShapeRng rng(random);
        sizes_ = space_.draw_sizes(rng);
        layout_ = !space_.layouts.empty() && rng.chance(0.4) ? rng.pick(space_.layouts) : "";
        return Case();
      });
      at_shape_ = 0;
    }
    ++at_shape_;
    return draw_case(seed_, index, [&](const rc::Random& random) {
      Rng rng(random);
      // The variants take turns, so that a short campaign has them all.
      auto variant = static_cast<Variant>(index * 4 % variant_count);
      if (layout_ == "broadcast" && rng.coin())
        variant = rng.pick({Variant::same_rows, Variant::flat_rows});
      Case call = space_.draw_call(rng, sizes_, variant, false);
      if (!layout_.empty()) call.settings.set("layout", layout_);
      return call;
    });
  }

 private:
  const CallSpace& space_;
  const KernelCheck& check_;
  std::int64_t seed_;
  AxisSizes sizes_;
  std::string layout_;
  std::int64_t shapes_ = 0;
  std::int64_t at_shape_ = 0;
  double first_call_seconds_ = 0;
  Stopwatch since_first_;
};

}  // namespace

FunctionVerdict check_fused_results(const FusedFunction& function,
                                    const std::vector<Listed>& operands,
                                    const std::vector<TypedTensor>& results, double most_work) {
  KernelCheck check(function);
  const Case call = call_of(operands);
  return in_words(check(call, most_work, results), call, check);
}

FunctionVerdict check_fused_kernel(const FusedFunction& function, const CallSpace& space,
                                   double most_work) {
  KernelCheck check(function);
  const Case given = call_of(space.examples, {{"layout", "given"}});
  FunctionVerdict told = in_words(check(given, most_work), given, check);
  const AxisSizes sizes = space.sizes_of(space.examples);
  for (int variant = 0; variant <= static_cast<int>(Variant::both_signs) && told.fault.empty();
       ++variant) {
    Case call = draw_case(0, variant, [&](const rc::Random& random) {
      Rng rng(random);
      return space.draw_call(rng, sizes, static_cast<Variant>(variant), true);
    });
    call.settings = given.settings;
    const Verdict verdict = check(call, drawn_share * most_work);
    if (!verdict.findings.empty()) return in_words(verdict, call, check);
  }
  told.calls = check.calls;
  return told;
}

FunctionVerdict fuzz_fused_kernel(const FusedFunction& function, const CallSpace& space,
                                  const OpCampaign& campaign,
                                  const std::optional<FunctionCall>& first, double most_work) {
  require(campaign.seconds > 0 && campaign.cases > 0, "seconds and cases must be above 0");
  KernelCheck kernel(function);
  bool was_refused = false;
  const Check check = [&](const Case& call) {
    Verdict verdict = kernel(call, drawn_share * most_work);
    was_refused = verdict.status == Verdict::Status::skipped;
    return verdict;
  };
  const Check check_again = [&](Case call) {
    call.settings.set(shrinking_setting, true);
    return check(call);
  };
  CallSequence sequence(space, kernel, campaign.seed);
  const CaseSource source{
      [&](std::int64_t index) {
        if (first && index == 0) return call_of(first->operands, first->settings);
        return sequence.next(first ? index - 1 : index, was_refused);
      },
      [&](const Case& call, const Finding& finding, Seconds limit) {
        // Each try of a call that hangs takes a while too.
        return shrink_call(check_again, space, call, finding,
                           limit + Seconds(kernel.kernel_seconds));
      },
      [](const Verdict& verdict) { return !verdict.proved.empty() && verdict.unproven.empty(); },
      // So many cases have each variant twice, at several shapes.
      2 * variant_count};
  const auto [passed, proved, failure, shortfall] = fuzz_cases(check, source, campaign);
  FunctionVerdict told{.unproven = shortfall, .calls = kernel.calls};
  if (failure) {
    // Shrinking has changed the values that the note speaks of.
    const Case call = call_of(operands_of(failure->test_case), failure->test_case.settings);
    told = in_words({.findings = {failure->finding}}, call, kernel);
  }
  std::tie(told.cases, told.proved) = std::tie(passed, proved);
  return told;
}

}  // namespace lockstep::fuzz
