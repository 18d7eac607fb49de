#include <lockstep/testing.h>

#include "common/formats/json.h"
#include "fuzz/backends/engine_backend.h"
#include "fuzz/case/case_files.h"
#include "fuzz/check/checker.h"
#include "fuzz/check/compare.h"
#include "fuzz/library/fuzz_loop.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {
namespace {

/// The op, refusing what the options rule out, so that shrinking stays within them too.
Op restricted(Op op, const KernelFuzzOptions& options) {
  // A kernel may have a built-in op's name, or that of a step.
  const bool taken =
      std::ranges::count(builtin_ops().names(), op.name) > 0 || !Step{op.name}.computes();
  if (taken && op.kernel.has_value()) op.name = "custom_" + op.name;
  op.infer = [infer = op.infer, &options](const OperandSpecs& operands,
                                          const std::any& attributes) {
    const Shape& first = operands.front()->shape;
    require(first.rank() >= options.min_rank && first.rank() <= options.max_rank,
            "the rank is out of range");
    if (options.other_shapes) {
      require(std::ranges::equal(std::span(operands).subspan(1), options.other_shapes(first), {},
                                 [](const auto& operand) { return operand->shape; }),
              "the other shapes do not follow from the first");
    }
    return infer(operands, attributes);
  };
  return op;
}

Expected expected_of(const Op& op, const KernelReference& element, const Operands& in,
                     const std::any& attributes) {
  OperandSpecs specs(in.size());
  for (std::size_t i = 0; i < in.size(); ++i)
    specs[i] = TensorSpec{Dims(in[i].sizes.begin(), in[i].sizes.end()), in[i].dtype};
  const TensorSpec result = op.check(specs, attributes);
  return {{result.shape.begin(), result.shape.end()},
          result.dtype,
          [&in, &element, named = op.print(attributes)](const Index& at) {
            // A user's reference reads values, and not their ranges.
            const Allowed allowed = element(in, at, named);
            return in.are_exact() ? allowed : Allowed::anything(allowed.value);
          }};
}

Proposal draw_call(ShapeRng& draw, const Op& op, const KernelFuzzOptions& options, bool afresh) {
  const TensorSpec first =
      afresh ? TensorSpec{draw.shape(options.min_rank, options.max_rank), draw.dtype()}
             : draw.subject(options.min_rank, options.max_rank);
  Proposal proposal{{first}};
  if (options.other_shapes) {
    for (const Shape& shape : options.other_shapes(first.shape))
      proposal.operands.emplace_back(TensorSpec{shape, first.dtype});
  }
  while (proposal.operands.size() < op.parameters.size())
    proposal.operands.emplace_back(
        TensorSpec{draw.coin() ? first.shape : draw.partner(first.shape), first.dtype});
  Dict attributes;
  for (const auto& [name, values] : options.attributes)
    attributes.set(name, draw.pick(values.as_list()));
  proposal.options = op.options_from(proposal.operands, attributes);
  return proposal;
}

Proposal propose_call(ShapeRng& draw, const Op& op, const KernelFuzzOptions& options) {
  constexpr int attempts = 2000;
  for (int attempt = 0;; ++attempt) {
    Proposal proposal = draw_call(draw, op, options, attempt > 0);
    try {
      op.check(proposal.operands, proposal.options);
      return proposal;
    } catch (const OpError& error) {
      require(attempt < attempts, "no operands were found that the op takes; the last try was {}",
              error.what());
    }
  }
}

void check_options(const KernelFuzzOptions& options) {
  require(options.cases > 0, "cases must be at least 1");
  require(options.min_rank >= 0 && options.min_rank <= options.max_rank &&
              options.max_rank <= Shape::max_rank,
          "the ranks must be from 0 to {}, and in order", Shape::max_rank);
  require(options.low < options.high, "low must be below high");
  for (const auto& [name, values] : options.attributes)
    require(values.is<List>() && !values.as_list().empty(), "{} needs a list of values",
            quote(name));
}

/// A factory passes over a setting that it does not know, as that may be another engine's.
void check_settings(const EngineInfo& engine, const Dict& settings) {
  std::vector<std::string_view> known;
  for (const auto& [name, value] : engine.settings) known.emplace_back(name);
  for (const Variation& variation : engine.variations) known.emplace_back(variation.setting);
  settings.check_keys("setting", known);
}

std::string map_text(const std::optional<HeatMap>& map) {
  std::string text;
  if (!map) return text;
  for (const HeatMap::Window& window : map->windows) {
    text += fmt::format("  from {}, where a digit d is off by 10^d times what is allowed:\n",
                        to_string(window.origin));
    for (const std::string& row : window.rows) text += "    " + row + "\n";
  }
  return text;
}

}  // namespace

KernelReport fuzz_kernel(const EngineFactory& engines, const Op& op,
                         const KernelReference& reference, const KernelFuzzOptions& options) {
  check_options(options);
  OpTable ops = builtin_ops();
  ops.add(restricted(op, options));
  const Op& row = ops.all().back();
  OpEntries entries = builtin_entries();
  entries[row.name] = {.reference =
                           [&](const Operands& in, const std::any& attributes) {
                             return expected_of(row, reference, in, attributes);
                           },
                       .recipe = [&](ShapeRng& draw) { return propose_call(draw, row, options); },
                       .domain = {options.low, options.high}};

  const std::shared_ptr<Backend> backend = make_engine_backend(engines);
  check_settings(backend->describe(options.settings), options.settings);
  const Checker checker({backend}, {&entries});
  const GeneratorConfig config{
      .targets = {row.name},
      .settings = options.settings,
      .describe = [&](const Dict& settings) { return std::vector{backend->describe(settings)}; },
      .ops = &ops,
      .entries = &entries,
      .real_period = 0};

  // The reference is the user's too, and may be the one at fault.
  std::optional<Case> beyond_reference;
  bool has_failed = false;
  const Check check = [&](const Case& test_case) {
    try {
      Verdict verdict = beyond_reference ? Verdict{Verdict::Status::skipped} : checker(test_case);
      has_failed |= !verdict.findings.empty();
      return verdict;
    } catch (const std::out_of_range&) {
      if (!has_failed) beyond_reference = test_case;
      return Verdict{Verdict::Status::skipped, "the reference does not take these shapes"};
    }
  };
  auto [passed, proved, failure, shortfall] =
      fuzz_one_op(check, config, {options.seed, infinity, options.cases});
  if (beyond_reference)
    return {passed, "the reference reads beyond an operand, in\n" +
                        pretty_json(case_to_json(*beyond_reference))};
  if (!failure && shortfall.empty()) return {passed, ""};
  if (!failure)
    return {passed, shortfall +
                        ": the engine lacks the op, the bounds are too wide, or the results are "
                        "empty or not finite"};
  Finding& finding = failure->finding;
  // An error, such as the compiler's, speaks for itself.
  if (finding.kind == Fault::error) return {passed, finding.message};
  std::tie(finding.name, finding.needs) =
      std::tie(failure->test_case.name, failure->test_case.settings);
  return {passed, describe(finding) + map_text(finding.heat_map) +
                      "  next: debug the kernel on this shrunk case\n" +
                      pretty_json(case_to_json(failure->test_case))};
}

std::string differences(const HostTensor& got, const HostTensor& wanted, double rtol, double atol) {
  require(rtol >= 0 && atol >= 0, "rtol and atol must be at least 0");
  if (got.spec() != wanted.spec())
    return fmt::format("got {}, wanted {}\n", to_string(got.spec()), to_string(wanted.spec()));
  const Tolerance tolerance = got.dtype() == DType::float32 ? Tolerance{rtol, atol} : Tolerance{};
  const std::optional<Finding> finding =
      compare_with_rival(got, wanted, "what is wanted", tolerance);
  if (!finding) return "";
  return fmt::format("  {}\n  pattern: {}\n{}", finding->message, finding->pattern,
                     map_text(finding->heat_map));
}

}  // namespace lockstep::fuzz
