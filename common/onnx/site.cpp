#include "common/onnx/site.h"

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

template <class T>
T single(const Site& site, std::string_view name, const std::vector<T>& values,
         const std::optional<T>& otherwise) {
  if (!site.has(name) && otherwise) return *otherwise;
  require(site.has(name), "it lacks the attribute {}", name);
  require(values.size() == 1, "the attribute {} has the wrong type", name);
  return values[0];
}

/// So that sums and products of two stay within 64 bits. Any size this large is refused later.
std::int64_t bounded(std::int64_t value) {
  return std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX);
}

}  // namespace

const Wire& Site::operator[](std::size_t position) const {
  require(static_cast<bool>(optional(position)), "it lacks input {}", position + 1);
  return operands[position];
}

const Attribute& Site::attribute(std::string_view name) const {
  static const Attribute nothing;
  return has(name) ? attributes.find(name)->second : nothing;
}

std::int64_t Site::integer(std::string_view name, std::optional<std::int64_t> otherwise) const {
  return bounded(single(*this, name, attribute(name).integers, otherwise));
}

double Site::number(std::string_view name, std::optional<double> otherwise) const {
  return single(*this, name, attribute(name).numbers, otherwise);
}

Dims Site::integers(std::string_view name, const std::optional<Dims>& otherwise) const {
  require(has(name) || otherwise, "it lacks the attribute {}", name);
  return has(name) ? collect<std::int64_t>(attribute(name).integers, bounded)
                   : otherwise.value_or(Dims());
}

ElementType Site::type(std::string_view name, std::optional<ElementType> otherwise) const {
  if (otherwise && integer(name, 0) == 0) return *otherwise;
  const std::optional<ElementType> named = type_numbered(integer(name));
  if (!named) throw InvalidArgument("lockstep lacks " + lacking_type(integer(name)));
  return *named;
}

std::string_view Site::choice(std::string_view name,
                              const std::vector<std::string_view>& choices) const {
  const auto given = single<std::string>(*this, name, attribute(name).texts, std::string());
  const auto found = given.empty() ? choices.begin() : std::ranges::find(choices, given);
  if (found == choices.end()) throw InvalidArgument(unknown_name(name, given, choices));
  return *found;
}

std::optional<Dims> Site::integers_from(std::string_view name, std::size_t position) const {
  if (optional(position)) return integers_of(operands[position]);
  return has(name) ? std::optional(integers(name)) : std::nullopt;
}

std::optional<double> Site::number_from(std::string_view name, std::size_t position) const {
  if (optional(position)) return number_of(operands[position]);
  return has(name) ? std::optional(number(name)) : std::nullopt;
}

Results Site::as(std::string_view op, Wires others, Attributes its_own) const {
  const auto found = lowerings().find(op);
  require(found != lowerings().end(), "lockstep lacks {}", quote(op));
  return found->second({builder, std::move(others), std::move(its_own), newest_opset, 1});
}

const Lowerings& lowerings() {
  return table_of<Lowerings, add_arithmetic, add_attention, add_casts, add_constants,
                  add_convolutions, add_functions, add_indexing, add_movement, add_normalisation,
                  add_pools, add_products, add_recurrent, add_reductions, add_resampling,
                  add_control_flow, add_losses, add_random, add_runtime_attention,
                  add_runtime_fusions, add_runtime_quantised, add_sampling, add_selection,
                  add_spectra>();
}

}  // namespace lockstep::lowering
