#include "fuzz/check/losses.h"

#include <cfloat>
#include <set>

#include "common/base/numeric.h"
#include "common/base/text.h"
#include "fuzz/check/compare.h"
#include "fuzz/reference/truth.h"

namespace lockstep::fuzz {
namespace {

bool is_zero(float value) { return value == 0; }

double largest_finite_in(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

bool looks_lost(const Listed& held) {
  if (!held || held->dtype() != DType::float32 || held->elements() == 0) return false;
  const auto values = held->values<float>();
  return std::ranges::all_of(values, is_zero) ||
         !std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

/// What became of a value, in words that follow its name. Nothing if `float32` would do no better.
std::optional<Loss> loss_of(const Graph& graph, const Trace& trace, Id id, const Operand& truth) {
  const Listed& held = trace.values[id];
  if (!looks_lost(held)) return std::nullopt;
  const auto values = held->values<float>();
  double largest = 0;
  std::size_t spoilt = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double size = std::abs(truth.values.at(i));
    if (!(size <= FLT_MAX)) continue;
    largest = std::max(largest, size);
    spoilt += std::isfinite(values[i]) ? 0 : 1;
  }
  if (spoilt == 0 && (largest < FLT_MIN || !std::ranges::all_of(values, is_zero)))
    return std::nullopt;

  const FloatFormat format = trace.promises.storage();
  Symptoms seen{.overflows = spoilt > 0 && largest > largest_finite(format),
                .underflows = spoilt == 0 && largest < smallest_normal(format),
                .largest = {"", largest},
                .faintest = {{"", largest}},
                .largest_result = largest,
                .error = spoilt == 0 ? 1.0 : 0.0};
  const int maker = graph.maker_of(id);
  for (const Id operand : maker == 0 ? std::vector<Id>() : graph.steps()[maker - 1].operands) {
    if (operand == Graph::none || !trace.values[operand]) continue;
    seen.largest_operand =
        std::max(seen.largest_operand, largest_finite_in(Operand(*trace.values[operand]).values));
  }
  const std::string harm =
      spoilt > 0 ? fmt::format("is not finite in {} of {} elements", spoilt, values.size())
                 : "is all zeros, for up to " + rough_number(largest);
  const auto [cause, message] = classify(
      seen, format, fmt::format("{}, as its operands were rounded to {}", harm, name_of(format)));
  return Loss{.cause = cause, .message = message};
}

bool is_far_from(const Listed& held, const Operand& truth) {
  if (!held) return false;
  const KnownAnswer answer{held->shape(), truth.dtype, truth.values, 0,
                           usual_tolerance * largest_finite_in(truth.values)};
  return compare_with_answer(*held, answer).has_value();
}

}  // namespace

std::string overflow_text(double largest, FloatFormat format) {
  return fmt::format("reaches {}; {} ends at {}", rough_number(largest), name_of(format),
                     rough_number(largest_finite(format)));
}

bool Symptoms::cancels(FloatFormat format) const {
  return largest_operand > cancelling * largest_result &&
         error > cancelling * epsilon_of(format) / 2;
}

std::pair<Cause, std::string> classify(const Symptoms& seen, FloatFormat format,
                                       const std::string& harm) {
  const auto with_spacing = [&](double size) {
    return fmt::format("{}, where {} has steps of {}", rough_number(size), name_of(format),
                       rough_number(ulp(size) / epsilon * epsilon_of(format)));
  };
  if (seen.overflows && seen.largest.size > largest_finite(format))
    return {Cause::overflow, seen.largest.subject + overflow_text(seen.largest.size, format)};
  if (seen.overflows) {
    return {Cause::overflow, fmt::format("has sums or values within it beyond {}, where {} ends",
                                         rough_number(largest_finite(format)), name_of(format))};
  }
  if (seen.underflows) {
    const std::string values =
        !seen.faintest ? "works on values that vanish within it"
        : seen.faintest->size < smallest_normal(format)
            ? seen.faintest->subject + "is at most " + rough_number(seen.faintest->size)
            : "works on values down to " + rough_number(seen.smallest);
    return {Cause::underflow, fmt::format("{}; {} has all its digits only from {}", values,
                                          name_of(format), rough_number(smallest_normal(format)))};
  }
  if (seen.cancels(format)) {
    return {Cause::cancellation,
            fmt::format("cancels down to {} from values up to {}",
                        rough_number(seen.largest_result), with_spacing(seen.largest_operand))};
  }
  if (!seen.cancelled_in) return {Cause::rounding, harm};
  return {
      Cause::cancellation,
      fmt::format("reaches {}, and {} then cancels down to {}", with_spacing(seen.largest_result),
                  quote(seen.cancelled_in->subject), rough_number(seen.cancelled_in->size))};
}

std::vector<Loss> losses_in(const Graph& graph, const Trace& trace, const OpEntries& entries) {
  const FloatFormat format = trace.promises.storage();
  if (format == FloatFormat::float32 || std::ranges::none_of(trace.values, looks_lost)) return {};
  std::vector<Loss> losses;
  std::map<Id, Loss> lost_inputs;
  // These are lost, or made from one that is.
  std::set<Id> tainted;
  std::set<Id> taken;
  for (const Step& step : graph.steps()) {
    if (step.computes()) taken.insert(step.operands.begin(), step.operands.end());
  }
  bool outputs_are_spoilt = false;
  std::set<std::string> spoilt_nodes;
  run_in_float64(graph, entries, [&](Id id, const Operand& truth) {
    const std::optional<Loss> loss = loss_of(graph, trace, id, truth);
    const int number = graph.maker_of(id);
    if (number == 0) {
      if (loss) lost_inputs[id] = *loss;
      return;
    }
    const Step& step = graph.steps()[number - 1];
    const auto add = [&](const Loss& found, const std::string& subject) {
      losses.push_back({number, step.op, found.cause, subject + " " + found.message});
    };
    bool inherits = false;
    for (const Id operand : step.operands) {
      if (const auto input = lost_inputs.extract(operand)) {
        add(input.mapped(), "its operand " + quote(graph.name_of(operand)));
        tainted.insert(operand);
      }
      inherits |= tainted.contains(operand);
    }
    if (loss && !inherits) add(*loss, "its result");
    if (loss) tainted.insert(id);
    if (!taken.contains(id)) outputs_are_spoilt |= is_far_from(trace.values[id], truth);
    if (step.source && step.source->is_result && is_far_from(trace.values[id], truth))
      spoilt_nodes.insert(step.source->node);
  });
  // A lowering may overflow on purpose within a node.
  std::erase_if(losses, [&](const Loss& loss) {
    const std::optional<Graph::Source>& source = graph.steps()[loss.step - 1].source;
    return source && !source->is_result && !spoilt_nodes.contains(source->node);
  });
  for (Loss& loss : losses) loss.spoils_outputs = outputs_are_spoilt;
  return losses;
}

std::optional<Finding> trace_miss(const Graph& graph, const Trace& trace, const OpEntries& entries,
                                  Id answered, const KnownAnswer& answer) {
  const auto misses_from = [&](int last_of_engine) {
    bool misses = true;
    run_in_float64(
        graph, entries,
        [&](Id id, const Operand& value) {
          if (id == answered) misses = compare_with_answer(as_tensor(value), answer).has_value();
        },
        [&](Id id) {
          const int maker = graph.maker_of(id);
          return maker > 0 && maker <= last_of_engine ? trace.values[id] : nullptr;
        });
    return misses;
  };
  int missing = graph.maker_of(answered);
  if (missing == 0 || misses_from(0)) return std::nullopt;
  for (int holding = 0; missing - holding > 1;) {
    const int middle = (holding + missing) / 2;
    (misses_from(middle) ? missing : holding) = middle;
  }

  Finding finding = compare_with_answer(*trace.values[answered], answer).value();
  const Id entry = graph.steps()[missing - 1].result;
  const std::vector<Loss> losses = losses_in(graph, trace, entries);
  const auto loss = std::ranges::find(losses, missing, &Loss::step);
  const double largest = largest_finite_in(Operand(*trace.values[entry]).values);
  finding.step = missing;
  finding.cause = loss != losses.end() ? loss->cause : Cause::rounding;
  finding.message = fmt::format(
      "the error enters here, within the step's bound: {}. So in {}, {}",
      loss != losses.end() ? loss->message
                           : fmt::format("it gives values up to {} in {}", rough_number(largest),
                                         name_of(trace.promises.storage())),
      quote(graph.name_of(answered)), finding.message);
  return finding;
}

Case with_true_answers(Case test_case, const OpEntries& entries, const KnownAnswer& like) {
  Graph graph = test_case.exposed().graph;
  graph.add_final_outputs();
  test_case = test_case.with(test_case.graph.inputs(), test_case.graph.steps());
  run_in_float64(graph, entries, [&](Id id, const Operand& truth) {
    if (std::ranges::count(graph.outputs(), id) > 0) {
      test_case.expect.answers[graph.name_of(id)] = {graph.spec_of(id).shape, truth.dtype,
                                                     truth.values, like.rtol, like.atol};
    }
  });
  return test_case;
}

Case expecting_no_loss(const Case& test_case, const Loss& loss, const OpEntries& entries) {
  Case start = with_true_answers(test_case.prefix(loss.step), entries, {});
  const std::string& name = start.graph.steps().back().name;
  KnownAnswer answer = start.expect.answers.at(name);
  answer.atol = usual_tolerance * largest_finite_in(answer.values);
  start.expect.answers = {{name, answer}};
  return start;
}

}  // namespace lockstep::fuzz
