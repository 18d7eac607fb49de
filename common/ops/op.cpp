#include <lockstep/op.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/ops/families.h"

namespace lockstep {
namespace {

template <class Check>
auto blaming(const Op& op, const OperandSpecs& operands, Check check) {
  try {
    return check();
  } catch (const InvalidArgument& broken) {
    std::vector<std::string> described;
    for (const auto& operand : operands)
      described.push_back(operand ? to_string(*operand) : "none");
    throw OpError(op.name, join(described), broken.what());
  }
}

void check_signature(const Op& op, const OperandSpecs& operands) {
  using Count = Parameter::Count;
  const std::size_t declared = op.parameters.size();
  require(operands.size() <= declared || op.parameters.back().count == Count::many,
          "there are {} operands, but the op takes at most {}", operands.size(), declared);

  std::optional<DType> shared;
  for (std::size_t i = 0; i < std::max(operands.size(), declared); ++i) {
    const Parameter& parameter = op.parameter_at(i);
    if (i >= operands.size() || !operands[i]) {
      require(parameter.count == Count::optional, "the operand {} is missing", parameter.name);
      continue;
    }
    const DType dtype = operands[i]->dtype;
    if (parameter.dtype) {
      require(dtype == parameter.dtype, "{} must be {}", parameter.name, name_of(*parameter.dtype));
      continue;
    }
    require(!shared || shared == dtype, "the operands must share a dtype; nothing is promoted");
    require(std::ranges::count(op.dtypes, dtype) > 0, "the op does not take {}", name_of(dtype));
    shared = dtype;
  }
}

}  // namespace

TensorSpec Op::check(const OperandSpecs& operands, const std::any& options) const {
  return blaming(*this, operands, [&] {
    check_signature(*this, operands);
    try {
      return infer(operands, options);
    } catch (const std::bad_any_cast&) {
      throw InvalidArgument("the options are those of another op");
    }
  });
}

std::any Op::options_from(const OperandSpecs& operands, const Dict& given) const {
  return blaming(*this, operands, [&] {
    if (!given.empty()) given.check_keys("attribute", field_names(attributes));
    return parse(given);
  });
}

const Parameter& Op::parameter_at(std::size_t position) const {
  return parameters.at(std::min(position, parameters.size() - 1));
}

std::string Op::signature() const {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) {
    constexpr std::array marks{"", "?", "..."};
    names.push_back(parameter.name + marks.at(static_cast<int>(parameter.count)));
  }
  return fmt::format("{}({})", name, join(names));
}

void OpTable::add(Op op) {
  require(!op.parameters.empty(), "the op {} has no operand", quote(op.name));
  require(!positions_.contains(op.name), "the op {} already exists", quote(op.name));
  positions_.emplace(op.name, ops_.size());
  ops_.push_back(std::move(op));
}

const Op& OpTable::at(std::string_view name) const {
  if (const auto found = positions_.find(name); found != positions_.end()) {
    return ops_[found->second];
  }
  throw InvalidArgument(unknown_name("op", name, ops_, &Op::name));
}

std::vector<std::string> OpTable::names() const { return collect<std::string>(ops_, &Op::name); }

const OpTable& builtin_ops() {
  return table_of<OpTable, add_elementwise_ops, add_reduction_ops, add_normalisation_ops,
                  add_matmul_ops, add_convolution_ops, add_quantised_ops, add_pooling_ops,
                  add_resize_ops, add_movement_ops, add_indexing_ops>();
}

}  // namespace lockstep
