#include "common/base/numeric.h"
#include "fuzz/check/edges.h"
#include "fuzz/generate/case_builder.h"

namespace lockstep::fuzz {
namespace {

/// How many calls are drawn for a large case, before it is given up.
constexpr int large_attempts = 400;

}  // namespace

bool CaseBuilder::add_real_calls(Scale scale) {
  draw_.aim_at_real_sizes();
  // Whole numbers would hide lost bits, and the probes of any other values bring them anyway.
  mode_ = std::array{ValueMode::integers, ValueMode::moderate,
                     ValueMode::lifelike}[values_.weighted({15, 45, 40})];
  const std::int64_t elements = std::int64_t{1}
                                << (14 + 2 * draw_.weighted({30, 40, 27, 2.6, 0.4}));
  if (!add_real_call(elements, Graph::none)) return false;
  if (draw_.chance(0.3)) add_real_call(elements, live_.back());
  // Engines specialise a call that comes again, and that is the code which applications run.
  if (scale == Scale::repeated) add_step(calls_.back().first);
  return true;
}

bool CaseBuilder::add_long_call() {
  std::vector<Threshold> far = thresholds_;
  std::erase_if(far,
                [](const Threshold& threshold) { return threshold.size <= usual_max_elements; });
  if (far.empty()) return false;
  // A loop that is well past the farthest limit is past all the others too.
  const bool past_all = draw_.chance(0.4);
  Threshold chosen = past_all ? std::ranges::max(far, {}, &Threshold::size) : draw_.pick(far);
  // A limit that is passed by one step may lose so little that it does not show.
  if (past_all || draw_.coin()) chosen.size += draw_.between(2, chosen.size);
  draw_.aim_at({chosen});
  limit_to(3 * chosen.size + 3, 4 * chosen.size);

  // The others need only a long axis.
  const bool long_loop = past_all || draw_.chance(0.3);
  for (int attempt = 0; attempt < large_attempts; ++attempt) {
    // Any op's loop is as likely to be wrong as another's, however few attributes it has.
    const Op& op = long_loop ? config_.ops->at(draw_.pick(config_.targets)) : pick_op();
    const std::optional<Call> call = draw_call(op, std::nullopt);
    const auto is_long = [&](const std::optional<TensorSpec>& operand) {
      return operand && operand->shape.elements() >= chosen.size - 1;
    };
    if (!call || std::ranges::none_of(call->proposal.operands, is_long)) continue;
    if (long_loop && call->terms < chosen.size - 1 && attempt < large_attempts * 3 / 4) continue;
    add_call(*call, Graph::none);
    return true;
  }
  return false;
}

bool CaseBuilder::add_huge_call() {
  // Three odd factors, so that the tensor has other shapes, and none of them packs like another.
  const std::int64_t planes = draw_.pick({3, 5, 7});
  const std::int64_t rows = draw_.between(500, 1500) * 2 + 1;
  const std::int64_t columns = (ceil_div(float_counting_limit, planes * rows) + 8) | 1;
  const TensorSpec spec{draw_.coin() ? Shape{planes, rows, columns}
                                     : Shape{rows, planes * columns}};
  const std::int64_t elements = spec.shape.elements();
  if (elements > promised_.elements) return false;
  limit_to(elements, elements);
  draw_.aim_at({});

  const std::optional<Call> call = draw_call_on(spec);
  if (!call) return false;
  const TensorSpec source{{columns, planes * rows}};
  if (!can_reshape(source, spec.shape)) {
    add_call(*call, Graph::none);
    return true;
  }
  const Id input = add_input(source, ValueMode::moderate);
  const Id reshaped = add_reshape(input, spec.shape);
  std::erase(live_, input);
  graph_.add_step({"dispose", {input}});
  add_call(*call, reshaped);
  return true;
}

bool CaseBuilder::add_call_at_edge(const Shape& shape) {
  if (shape.elements() > promised_.elements) return false;
  limit_to(std::max(shape.elements(), usual_max_elements),
           std::max(2 * shape.elements(), usual_max_work));
  const std::optional<Call> call = draw_call_on({shape});
  if (call) add_call(*call, Graph::none);
  return call.has_value();
}

bool CaseBuilder::add_real_call(std::int64_t elements, Id offered) {
  const Op& op = pick_op();
  limit_to(elements, elements * (config_.entries->at(op.name).has_tables ? 128 : 2));
  const auto is_large = [&](const std::optional<TensorSpec>& spec) {
    return spec && 4 * spec->shape.elements() >= max_elements_;
  };
  for (int attempt = 0; attempt < large_attempts; ++attempt) {
    std::optional<Call> call;
    try {
      call = draw_call(op, attempt == 0 ? graph_.specs_of({offered})[0] : std::nullopt);
    } catch (const InvalidArgument&) {
      continue;  // Its sizes were more than any shape has.
    }
    if (!call) continue;
    if (!is_large(call->result) && std::ranges::none_of(call->proposal.operands, is_large) &&
        4 * call->result.shape.elements() * call->terms < max_work_)
      continue;
    add_call(*call, offered);
    return true;
  }
  return false;
}

std::optional<CaseBuilder::Call> CaseBuilder::draw_call_on(const TensorSpec& spec) {
  for (int attempt = 0; attempt < large_attempts; ++attempt) {
    std::optional<Call> call = draw_call(pick_op(), spec);
    if (call && std::ranges::count(call->proposal.operands, spec) == 1) return call;
  }
  return std::nullopt;
}

}  // namespace lockstep::fuzz
