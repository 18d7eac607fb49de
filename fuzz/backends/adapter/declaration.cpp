#include "fuzz/backends/adapter/declaration.h"

#include <numeric>

#include "common/base/codecs.h"
#include "common/base/numeric.h"
#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/reference/error_bound.h"

namespace lockstep::fuzz {
namespace {

SizeRule checked(const SizeRule& rule) {
  require(rule.min >= 0 && rule.max <= INT32_MAX && rule.multiple_of >= 1 &&
              rule.multiple_of <= INT32_MAX,
          "sizes must be from 0 to 2^31 - 1, and multiple_of at least 1");
  require(rule.min <= rule.max / rule.multiple_of * rule.multiple_of, "no size is {}",
          rule.in_words());
  return rule;
}

/// From `null` for any size, a number for just that one, or an object.
SizeRule size_rule_from(const Value& json) {
  if (json.is_null()) return {};
  return checked(json.is<Dict>() ? decode<SizeRule>(json)
                                 : SizeRule{json.as_integer(), json.as_integer()});
}

/// By op. An adapter may be older than these, and so gets one only if it declares it.
constexpr auto later_attributes =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"conv2d_transpose", "groups"}});

enum class Bounds : std::uint8_t { lockstep, glsl };
constexpr std::array<std::string_view, 2> enum_names(Bounds /*tag*/) {
  return {"lockstep", "glsl"};
}

struct DeclaredCounts : MemoryPromises {
  DeclaredCounts()
      : MemoryPromises{.tensors = false,
                       .bytes = false,
                       .allocations = false,
                       .itemised = false,
                       .after_refusals = false} {}

  LOCKSTEP_FIELDS(tensors, bytes, views, allocations)
};

/// The reply to `hello`, as it is written.
struct Hello {
  EngineInfo info;
  std::int64_t max_elements = 1 << 20;
  bool refuses_invalid = false;
  std::optional<Dict> ops;
  std::optional<ModelSupport> models;
  ByName<std::int64_t> thresholds;
  Dict settings;
  DeclaredCounts memory;
  Bounds bounds = Bounds::lockstep;
  Dict arithmetic;
  std::string language;

  static void fields(auto& self, auto field) {
    field("name", self.info.name, required);
    field("device", self.info.device, required);
    field("model", self.info.model);
    field("hardware", self.info.hardware);
    field("ops", self.ops);
    field("models", self.models);
    field("thresholds", self.thresholds);
    field("settings", self.settings);
    field("paths", self.info.paths);
    field("max_elements", self.max_elements);
    field("memory", self.memory);
    field("bounds", self.bounds);
    field("arithmetic", self.arithmetic);
    field("atol", self.info.promises.atol);
    field("special_values", self.info.promises.special_values);
    field("large_integers", self.info.promises.large_integers);
    field("refuses_invalid", self.refuses_invalid);
    field("language", self.language);
  }
};

OpSupport support_for(const Op& op, const Value& json) {
  auto support = decode<OpSupport>(json);
  support.attributes.check_keys("attribute", field_names(op.attributes));
  for (const auto& [name, values] : support.attributes)
    require(values == Value(true) || values.is<List>(), "{} takes true or a list", name);
  for (const std::string& name : support.not_together)
    Dict{{name, true}}.check_keys("attribute", field_names(op.attributes));
  support.for_any_axis = within("sizes", [&] { return size_rule_from(support.sizes); });
  within("shapes", [&] {
    support.shapes.check_keys("operand",
                              collect<std::string_view>(op.parameters, &Parameter::name));
    for (const auto& [operand, axes] : support.shapes) {
      for (const Value& axis : axes.as_list())
        support.for_last_axes[operand].push_back(size_rule_from(axis).with(support.for_any_axis));
    }
  });
  return support;
}

/// Why it does not take an operand, as the end of a sentence; or "" if it does.
std::string why_not_operand(const OpSupport& support, const Op& op, std::size_t index,
                            const TensorSpec& operand) {
  const Parameter& parameter = op.parameter_at(index);
  const int rank = operand.shape.rank();
  if (std::cmp_greater_equal(index, support.operands.value_or(INT64_MAX)))
    return fmt::format("takes only {} operands", *support.operands);
  if (!parameter.dtype && support.dtypes && std::ranges::count(*support.dtypes, operand.dtype) == 0)
    return fmt::format("does not take {} as {}", name_of(operand.dtype), parameter.name);
  if (rank > support.max_rank || (index == 0 && rank < support.min_rank))
    return fmt::format("does not take rank {} as {}", rank, parameter.name);
  for (int back = 1; back <= rank; ++back) {
    if (const SizeRule& rule = support.rule_for(parameter.name, back);
        !rule.allows(operand.shape[-back]))
      return fmt::format("needs axis -{} of {} to be {}", back, parameter.name, rule.in_words());
  }
  return "";
}

/// Equal sizes are often tied by the op's rules, so most of them change together.
void change_size(OperandSpecs& operands, std::int64_t from, std::int64_t to, Rng& rng) {
  const double share = rng.pick({1.0, 1.0, 0.5, 0.0});
  for (std::optional<TensorSpec>& operand : operands) {
    for (int axis = 0; operand && axis < operand->shape.rank(); ++axis) {
      if (operand->shape[axis] == from && rng.chance(share))
        operand->shape = operand->shape.with(axis, to);
    }
  }
}

Arithmetic arithmetic_from(const Dict& json) {
  return within("arithmetic", [&] {
    const auto arithmetic = decode<Arithmetic>(json);
    require(arithmetic.sum_depth >= 0 && arithmetic.product_depth >= 0,
            "a depth must be at least 0");
    require(arithmetic.transform_error >= 0 && arithmetic.transform_error < 1,
            "transform_error must be from 0 to below 1");
    return arithmetic;
  });
}

Variation variation_from(const std::string& name, const Value& json) {
  json.as_dict().check_keys("key", {"values", "share"});
  const Value* share = json.as_dict().find("share");
  Variation variation{std::string(outside_setting_prefix) + name,
                      json.as_dict().at("values").as_list()};
  if (share != nullptr) variation.share = share->as_number();
  require(!variation.values.empty(), "there are no values");
  return variation;
}

}  // namespace

std::int64_t SizeRule::near(std::int64_t size) const {
  constexpr std::int64_t small = 4;
  const std::int64_t multiples = size < small ? size : ceil_div(size, multiple_of);
  return multiple_of * std::clamp(multiples, ceil_div(min, multiple_of), max / multiple_of);
}

SizeRule SizeRule::with(const SizeRule& other) const {
  return checked({std::max(min, other.min), std::min(max, other.max),
                  std::lcm(multiple_of, other.multiple_of)});
}

std::string SizeRule::in_words() const {
  if (min == max && multiple_of == 1) return std::to_string(min);
  std::vector<std::string> parts;
  if (multiple_of > 1) parts.push_back(fmt::format("a multiple of {}", multiple_of));
  if (min > 0) parts.push_back(fmt::format("at least {}", min));
  if (max < INT32_MAX) parts.push_back(fmt::format("at most {}", max));
  return join(parts, " and ");
}

const SizeRule& OpSupport::rule_for(std::string_view operand, int back) const {
  const auto own = for_last_axes.find(operand);
  return own == for_last_axes.end() || back > std::ssize(own->second) ? for_any_axis
                                                                      : own->second.end()[-back];
}

Declaration::Declaration(const Value& json) {
  const Value* version = json.as_dict().find("lockstep_protocol");
  const bool is_later =
      version != nullptr && version->is<double>() && version->as_number() > outside_protocol;
  const auto hello = decode<Hello>(contents_of(json, "lockstep_protocol", "protocol",
                                               is_later ? protocol_of_models : outside_protocol));
  require(is_later || !hello.models, "models need protocol {}", protocol_of_models);
  require(hello.ops.has_value() != hello.models.has_value(),
          "exactly one of ops and models must be given");
  models = hello.models;
  info = hello.info;
  require(!models || (models->rtol >= 0 && models->rtol < 1), "rtol must be from 0 to below 1");
  require(!models || models->opsets[0] <= models->opsets[1], "the first opset is after the last");
  require(!info.name.empty() && info.name != "cpu" && info.name != "gl" && info.name != "harness",
          "the name {} is not free", quote(info.name));
  require(hello.max_elements >= 16, "max_elements must be at least 16");
  require(info.promises.atol >= 0 && info.promises.atol < 1, "atol must be from 0 to below 1");
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  require(std::ranges::all_of(hello.language, is_letter) && !hello.language.starts_with("json"),
          "the language must be an extension for file names, such as js");

  info.promises.elements = hello.max_elements;
  info.promises.refuses_invalid = hello.refuses_invalid;
  info.promises.glsl_bounds = hello.bounds == Bounds::glsl;
  info.promises.memory = static_cast<const MemoryPromises&>(hello.memory);
  info.promises.arithmetic = arithmetic_from(hello.arithmetic);
  declares_accumulator = hello.arithmetic.find("accumulator") != nullptr;
  language = hello.language;
  for (const auto& [name, size] : hello.thresholds) {
    require(size >= 0 && size <= 1 << 22, "the threshold {} must be from 0 to 2^22", quote(name));
    info.thresholds.push_back({name, size});
  }
  for (const Dict::Entry& entry : hello.settings)
    within(quote(entry.first),
           [&] { info.variations.push_back(variation_from(entry.first, entry.second)); });
  for (const Dict::Entry& entry : hello.ops.value_or(Dict())) {
    const Op& op = builtin_ops().at(entry.first);
    within(op.name, [&] {
      const Dict& own = (ops[op.name] = support_for(op, entry.second)).arithmetic;
      if (!own.empty())
        info.promises.arithmetic_by_op[op.name] = arithmetic_from(hello.arithmetic.overlaid(own));
    });
  }
}

std::string Declaration::why_unsupported(const Op& op, const OperandSpecs& operands,
                                         const Dict& attributes) const {
  const auto found = ops.find(op.name);
  if (found == ops.end()) return "it has no op " + op.name;
  const OpSupport& support = found->second;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i]) continue;
    if (const std::string why = why_not_operand(support, op, i, *operands[i]); !why.empty())
      return fmt::format("its {} {}", op.name, why);
  }
  int together = 0;
  for (const FieldInfo& field : op.attributes) {
    const Value& value = attributes.at(field.name);
    if (value != field.default_value && std::ranges::count(support.not_together, field.name) > 0 &&
        ++together > 1)
      return fmt::format("its {} takes only one of {}", op.name, join(support.not_together));
    const Value* declared = support.attributes.find(field.name);
    const bool fits = declared == nullptr ? !field.default_value || value == *field.default_value
                                          : !declared->is<List>() ||
                                                std::ranges::count(declared->as_list(), value) > 0;
    if (!fits)
      return fmt::format("its {} does not take {}={}", op.name, field.name, plain_text(value));
  }
  return "";
}

bool Declaration::takes(const Op& op, const OperandSpecs& operands, const std::any& options) const {
  const Dict attributes = op.print(options);
  return why_unsupported(op, operands, with_defaults(op, attributes)).empty() &&
         !has_special_attribute(info.promises, attributes);
}

void Declaration::adapt(const Op& op, Proposal& call, Rng& rng) const {
  const auto found = ops.find(op.name);
  if (found == ops.end()) return;
  const OpSupport& support = found->second;
  OperandSpecs& operands = call.operands;
  if (std::ssize(operands) > support.operands.value_or(INT64_MAX))
    operands.resize(std::max<std::int64_t>(*support.operands, 0));
  for (std::size_t i = 0; i < operands.size(); ++i) {
    for (int back = 1; operands[i] && back <= operands[i]->shape.rank(); ++back) {
      const SizeRule& rule = support.rule_for(op.parameter_at(i).name, back);
      const std::int64_t size = operands[i]->shape[-back];
      if (rule.allows(size)) continue;
      operands[i]->shape = operands[i]->shape.with(-back, rule.near(size));
      change_size(operands, size, rule.near(size), rng);
    }
  }

  Dict attributes = op.print(call.options);
  for (const FieldInfo& field : op.attributes) {
    const Value* declared = support.attributes.find(field.name);
    if (declared == nullptr && field.default_value) attributes.erase(field.name);
    if (declared != nullptr && declared->is<List>() && !declared->as_list().empty())
      attributes.set(field.name, rng.pick(declared->as_list()));
  }
  call.options = op.parse(attributes);
}

Dict Declaration::settings_from(const Dict& settings) const {
  Dict own;
  for (const auto& [key, value] : settings) {
    if (!key.starts_with(outside_setting_prefix)) continue;
    const auto declared = std::ranges::find(info.variations, key, &Variation::setting);
    if (declared == info.variations.end())
      throw InvalidArgument(unknown_name("setting", key, info.variations, &Variation::setting));
    // Free text from a case file must never reach another program.
    const Value& sample = declared->values.front();
    require((value.is<bool>() && sample.is<bool>()) ||
                (value.is<double>() && sample.is<double>()) ||
                std::ranges::count(declared->values, value) > 0,
            "{} cannot be {}", key, value.describe());
    own.set(key.substr(outside_setting_prefix.size()), value);
  }
  return own;
}

Dict Declaration::attributes_to_send(const Op& op, Dict attributes) const {
  for (const auto& [op_name, name] : later_attributes) {
    if (op.name == op_name && ops.at(op.name).attributes.find(name) == nullptr)
      attributes.erase(name);
  }
  return attributes;
}

Dict with_defaults(const Op& op, const Dict& given) {
  Dict all;
  for (const FieldInfo& field : op.attributes)
    all.set(field.name, field.default_value.value_or(Value()));
  return all.overlaid(given);
}

}  // namespace lockstep::fuzz
