#pragma once

#include <any>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/fields.h>
#include <lockstep/shape.h>

namespace lockstep {

/// The operands of one call; an optional operand that is left out has no value.
using OperandSpecs = std::vector<std::optional<TensorSpec>>;

/// One operand in an op's signature.
struct Parameter {
  enum class Count : std::uint8_t { one, optional, many };

  std::string name;
  Count count = Count::one;
  /// Set if the operand always has this dtype. The others share one of the op's dtypes.
  std::optional<DType> dtype;
};

/// A row of the op table: all that engines and tools share about an op.
struct Op {
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;
  std::vector<DType> dtypes;
  std::vector<FieldInfo> attributes;
  /// Attributes to the op's options struct, and back.
  std::function<std::any(const Dict&)> parse;
  std::function<Dict(const std::any&)> print;
  /// The op's own rules. It may rely on the operands' number and dtypes.
  std::function<TensorSpec(const OperandSpecs&, const std::any&)> infer;
  /// Empty, unless the op brings its own kernel for some engine.
  std::any kernel;
  /// Whether each element comes from those of the operands that broadcast to its place.
  bool is_elementwise = false;

  /// The result of a call. Throws OpError if the call breaks a rule.
  TensorSpec check(const OperandSpecs& operands, const std::any& options) const;
  /// `parse`, with unknown and malformed attributes reported as an OpError.
  std::any options_from(const OperandSpecs& operands, const Dict& given) const;
  /// The parameter that the operand at this position goes to. The last one takes all the rest.
  const Parameter& parameter_at(std::size_t position) const;
  /// `matmul(a, b, bias?, slope?)`
  std::string signature() const;
};

/// Builds a row whose attributes are the fields of `Options`. `infer` takes the operands and the
/// options, and returns the result's spec or throws InvalidArgument with the rule that is broken.
template <class Options, class Infer>
Op define_op(std::string_view name, std::string_view summary,
             const std::vector<Parameter>& parameters, const std::vector<DType>& dtypes,
             Infer infer) {
  return {
      std::string(name),
      std::string(summary),
      parameters,
      dtypes,
      describe_fields<Options>(),
      [](const Dict& given) -> std::any { return parse_fields<Options>(given); },
      [](const std::any& options) { return print_fields(std::any_cast<const Options&>(options)); },
      [infer](const OperandSpecs& operands, const std::any& options) -> TensorSpec {
        return infer(operands, std::any_cast<const Options&>(options));
      }};
}

/// Ops by name. To extend it, copy `builtin_ops()` and add to the copy.
class OpTable {
 public:
  /// Throws InvalidArgument if the name is taken.
  void add(Op op);
  /// Adds the row that `define_op` builds.
  template <class Options>
  void add(std::string_view name, std::string_view summary,
           const std::vector<Parameter>& parameters, const std::vector<DType>& dtypes, auto infer) {
    add(define_op<Options>(name, summary, parameters, dtypes, infer));
  }
  /// Throws InvalidArgument, with a suggestion, if there is no such op.
  const Op& at(std::string_view name) const;
  /// In the order of adding.
  const std::vector<Op>& all() const { return ops_; }
  /// In the same order.
  std::vector<std::string> names() const;

 private:
  std::vector<Op> ops_;
  std::map<std::string, std::size_t, std::less<>> positions_;
};

/// The ops of both engines.
const OpTable& builtin_ops();

}  // namespace lockstep
