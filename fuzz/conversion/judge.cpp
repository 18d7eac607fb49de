#include "fuzz/conversion/judge.h"

#include <numeric>

#include "common/base/text.h"
#include "common/tensor/rounding.h"
#include "fuzz/check/compare.h"
#include "fuzz/check/error_test.h"
#include "fuzz/conversion/ideal_graph.h"

namespace lockstep::fuzz {
namespace {

using Status = Judgement::Status;

/// Errors of so many times those of one sample are far past every limit of the full test.
constexpr double plain_excess = 100;
/// Errors must be about twice those of rounding to fail. So from here on, half a result would pass.
constexpr double widest_useful_spread = 0.25;

std::int64_t count_unequal(const HostTensor& got, const HostTensor& wanted, bool only_special) {
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < got.elements(); ++i) {
    const double a = got.at(i);
    const double b = wanted.at(i);
    const bool counts = !only_special || !std::isfinite(a - b);
    count += counts && a != b && !(std::isnan(a) && std::isnan(b)) ? 1 : 0;
  }
  return count;
}

/// Whether rounding to a narrow type cannot have made one number into the other. A converter may
/// round a few times, and may raise a tiny epsilon to a subnormal value.
bool is_beyond_rounding(const HostTensor& got, const HostTensor& wanted, ElementType type) {
  constexpr double most_half_spacings = 6;
  return !is_narrow_float(type) ||
         std::abs(got.at(0) - wanted.at(0)) > most_half_spacings * half_spacings(wanted, type)[0];
}

/// Whether the parts take the same steps, but for one number such as an epsilon. They then round
/// alike, so no rounding explains a difference, however small.
bool differ_only_in_a_number(const ModelPair& models, const Stretch& stretch) {
  const auto steps_of = [](const ModelRun& run, const std::set<Id>& values) {
    std::vector<const Step*> steps;
    for (const Id id : values) {
      const Step* step = run.step_of(id);
      if (step != nullptr && run[id].varies && step->op != "reshape") steps.push_back(step);
    }
    return steps;
  };
  const auto first = steps_of(models.original, stretch.original);
  const auto second = steps_of(models.converted, stretch.converted);
  if (!std::ranges::equal(first, second, {}, &Step::op, &Step::op)) return false;
  // Two numbers that differ might make up for each other.
  int numbers = 0;
  const auto are_apart = [](double distance) { return distance > function_ulps * epsilon; };
  for (std::size_t i = 0; i < first.size(); ++i) {
    for (const char* name : {"epsilon", "alpha"}) {
      const Value* a = first[i]->attributes.find(name);
      const Value* b = second[i]->attributes.find(name);
      if (a == nullptr || b == nullptr || a->is_null() || b->is_null()) continue;
      numbers += are_apart(std::abs(decode<double>(*b) / decode<double>(*a) - 1)) ? 1 : 0;
    }
    if (first[i]->operands.size() != second[i]->operands.size()) return false;
    for (std::size_t k = 0; k < first[i]->operands.size(); ++k) {
      const Id a = first[i]->operands[k];
      const Id b = second[i]->operands[k];
      if (a == Graph::none || b == Graph::none) continue;
      const ModelRun::Value& wanted = models.original[a];
      const ModelRun::Value& got = models.converted[b];
      if (wanted.varies && got.varies) continue;
      if (wanted.varies != got.varies || wanted.tensor.spec() != got.tensor.spec()) return false;
      if (!are_apart(rms_distance(got.tensor.read(), wanted.tensor.read()))) continue;
      if (got.tensor.shape().elements() != 1) return false;
      for (const ElementType type :
           {got.type, wanted.type, first[i]->source.value().type, second[i]->source.value().type}) {
        if (!is_beyond_rounding(got.tensor.read(), wanted.tensor.read(), type)) return false;
      }
      ++numbers;
    }
  }
  return numbers == 1;
}

/// A stretch's results, without the masks that they share.
struct Unmasked {
  Unmasked(const Judgement& judgement, double least, ElementType type)
      : least_mask(least),
        // A converter clamps a mask that its narrow type cannot hold.
        masks(std::make_shared<HostTensor>(
            shared_masks(*judgement.got, *judgement.wanted, least,
                         is_narrow_float(type) ? largest_finite(type) : infinity))),
        got(blanked(*judgement.got, *masks)),
        wanted(blanked(*judgement.wanted, *masks)) {}

  double least_mask;
  Listed masks;
  HostTensor got;
  HostTensor wanted;
};

/// Holds the difference between the parts against the simulated errors of both.
void test_rounding(IdealGraph& ideal, const Listed& converted, const Unmasked& results,
                   Engine& engine, bool explains, Judgement& judgement) {
  const auto& [least_mask, masks, got, wanted] = results;
  const Id errors = ideal.add("sub", {ideal.converted, ideal.constant(converted)});
  const Id sum = ideal.add("add", {ideal.original, errors});
  if (wanted != *judgement.wanted) {
    const Id zero = ideal.constant(std::make_shared<HostTensor>(HostTensor({}, {0.0F})));
    ideal.add("where", {ideal.constant(masks), zero, sum});
  }

  const Graph& graph = ideal.graph;
  std::vector<Listed> seen(graph.value_count());
  for (const Input& input : graph.inputs()) seen[input.id] = input.values();
  // Both parts have run on this engine, and either may have had its constants folded.
  const Promises promises = engine.info().promises;
  const std::optional<Rewriting> rewriting = Rewriting{.kernel = FusedKernel{}};
  Propagation ranges(graph, seen, promises, rewriting, builtin_entries());
  const Simulation simulation(engine.shared_from_this(), graph,
                              ranges.region_of(graph.steps().back()), ranges, {}, ideal.doubts());

  const HostTensor plain = simulation.noisy.plain(simulation.result).read();
  double spread = 0;
  for (std::uint64_t seed = 0; seed < 2; ++seed) {
    HostTensor sample = simulation.sample(seed, 1);
    // An element whose error has no model counts for nothing.
    for (std::size_t i = 0; float& value : sample.values<float>()) {
      if (!std::isfinite(value)) value = plain.values<float>()[i];
      ++i;
    }
    spread = std::max(spread, rms_distance(sample, plain, {}, INT64_MAX, least_mask));
  }
  if (!explains && spread > 0 && judgement.distance > plain_excess * spread) {
    judgement.status = Status::differs;
    return;
  }
  const bool is_quantised = judgement.has_quantised_weights;
  // Weights of under half a step all round to zero, so their errors lean one way, but stay small.
  if (is_quantised && judgement.distance <= spread) {
    judgement.status = spread < widest_useful_spread ? Status::agrees : Status::unknown;
    return;
  }
  const ErrorTest test = test_errors(got, Operand(wanted), simulation);
  const bool is_sharp = is_quantised ? std::max(spread, judgement.distance) < widest_useful_spread
                                     : test.sensitivity < widest_useful_share;
  // A result that is this near needs no model of its errors.
  const bool is_near = relative_error(got, wanted) <= function_ulps * epsilon;
  judgement.status = test.finding          ? Status::differs
                     : is_sharp || is_near ? Status::agrees
                                           : Status::unknown;
  if (test.finding) judgement.message = test.finding->message;
}

}  // namespace

Judgement judge(const ModelPair& models, const Stretch& stretch, bool explains) {
  IdealGraph ideal(models, stretch);
  Engine& engine = models.converted.engine();
  Graph plain = ideal.graph;
  for (const Id result :
       std::set{ideal.original, ideal.original_clipped, ideal.converted, ideal.converted_clipped})
    plain.add_output(result);
  const NamedTensors results = plain.run(engine);
  const auto read = [&](Id value) {
    return std::make_shared<const HostTensor>(results.at(plain.name_of(value)).read());
  };

  const Listed converted = read(ideal.converted);
  Judgement judgement{.wanted = read(ideal.original),
                      .got = converted,
                      .has_doubts = ideal.has_doubts(),
                      .has_quantised_weights = ideal.has_quantised_weights()};
  const bool is_float = converted->dtype() == DType::float32;
  // Clipping is a loss and no slip. It may also do the work of a Relu that has been dropped.
  if (ideal.original_clipped != ideal.original && is_float)
    judgement.wanted = std::make_shared<HostTensor>(
        kept_between(*converted, *read(ideal.original_clipped), *judgement.wanted));
  const HostTensor& wanted = *judgement.wanted;
  if (ideal.converted_clipped != ideal.converted && is_float) {
    const Listed clipped = read(ideal.converted_clipped);
    judgement.got = std::make_shared<HostTensor>(kept_between(wanted, *clipped, *converted));
    judgement.clipping = rms_distance(*clipped, *judgement.got);
  }
  const HostTensor& got = *judgement.got;
  // Levels whose range takes in a mask keep little else. That is a loss, unless the stretch also
  // has weights, whose slips the mask would hide.
  const bool counts_masks = stretch.result.is_quantised && !judgement.has_quantised_weights;
  const double least_mask = counts_masks ? mask_size : least_mask_in(wanted);
  judgement.distance = rms_distance(got, wanted, {}, INT64_MAX, least_mask);
  if (is_within_an_ulp(got, wanted)) {
    judgement.status = Status::agrees;
    return judgement;
  }
  if (const std::int64_t count = is_float && std::isfinite(judgement.distance)
                                     ? 0
                                     : count_unequal(got, wanted, is_float)) {
    // A rounded weight may tip a comparison, or an index.
    if (!is_float && judgement.has_doubts) return judgement;
    judgement.status = Status::differs;
    judgement.message = fmt::format("{} of {} elements {}", count, got.elements(),
                                    is_float ? "are NaN or infinite in only one model" : "differ");
    return judgement;
  }
  const Unmasked rest(judgement, least_mask, models.converted[stretch.result.converted].type);
  if (is_within_an_ulp(rest.got, rest.wanted)) {
    judgement.status = Status::agrees;
    return judgement;
  }
  try {
    test_rounding(ideal, converted, rest, engine, explains, judgement);
  } catch (const Unsupported&) {
    // Its errors have no model, so its status stays unknown.
  } catch (const OpError&) {
    // A sum over an empty axis cannot be simulated either.
  }
  if (judgement.status != Status::differs && !judgement.has_quantised_weights &&
      differ_only_in_a_number(models, stretch)) {
    judgement.status = Status::differs;
    judgement.message = fmt::format("the same steps give results that are {} apart",
                                    rough_number(judgement.distance));
  }
  return judgement;
}

}  // namespace lockstep::fuzz
