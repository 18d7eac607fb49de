#pragma once

// What an outside engine says of itself. docs/adapters.md has the protocol.

#include "common/base/codecs.h"
#include "fuzz/case/case.h"
#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

/// The sizes that an engine takes along an axis.
struct SizeRule {
  std::int64_t min = 0;
  std::int64_t max = INT32_MAX;
  std::int64_t multiple_of = 1;

  bool allows(std::int64_t size) const {
    return size >= min && size <= max && size % multiple_of == 0;
  }
  /// One that it allows. Small sizes become small multiples, so that they keep their variety.
  std::int64_t near(std::int64_t size) const;
  /// Those that both allow.
  SizeRule with(const SizeRule& other) const;
  /// `a multiple of 4, up to 512`
  std::string in_words() const;

  LOCKSTEP_FIELDS(min, max, multiple_of)
};

/// `hello` is the same in both, and the reply says which one the adapter speaks.
constexpr int outside_protocol = 1;
constexpr int protocol_of_models = 2;
/// In `--set` and in a case's `config`, an outside engine's setting has this before its name.
constexpr std::string_view outside_setting_prefix = "exec.";

/// What an engine that takes whole ONNX models declares, on top of its `Promises`.
struct ModelSupport {
  /// The first and the last.
  std::array<std::int64_t, 2> opsets{7, 1000};
  /// By ONNX's names. Without a list, it may have any.
  std::optional<Names> ops;
  std::optional<Names> types;
  /// As `Rewriting::rtol`.
  double rtol = 0;
  /// Whether it can run a model without its optimiser.
  bool optimiser = false;
  /// Whether a large model may follow its request as raw bytes, and not within it as base64.
  bool raw_bytes = false;
  /// Whether a model that comes as bytes may leave its external data in a folder.
  bool external_data = false;

  /// Those that it has beside ONNX's own.
  Names domains;

  bool has_op(const std::string& op) const { return !ops || std::ranges::count(*ops, op) > 0; }
  /// Whether a campaign may draw the op.
  bool claims(const std::string& op) const {
    if (ops) return has_op(op);
    // ONNX Runtime has put one op of its own into ONNX's domain.
    if (op == "SimplifiedLayerNormalization") return claims("com.microsoft." + op);
    const std::size_t dot = op.rfind('.');
    return dot == std::string::npos || std::ranges::count(domains, op.substr(0, dot)) > 0;
  }
  bool has_type(std::string_view type) const {
    return !types || std::ranges::count(*types, type) > 0;
  }

  LOCKSTEP_FIELDS(opsets, ops, types, rtol, optimiser, raw_bytes, external_data, domains)
};

struct OpSupport {
  std::optional<std::vector<DType>> dtypes;
  /// For each attribute, `true` or a list of values. Any other must keep its default.
  Dict attributes;
  /// Attributes of which at most one may differ from its default.
  std::vector<std::string> not_together;
  std::int64_t min_rank = 0;
  std::int64_t max_rank = Shape::max_rank;
  /// How many operands it takes, if it lacks optional ones.
  std::optional<std::int64_t> operands;
  /// Whether it may still refuse a call as unsupported.
  bool partial = false;
  /// What differs from the engine's.
  Dict arithmetic;
  /// As they are written: a rule for every axis, and by operand a list of rules for its last axes.
  Dict sizes;
  Dict shapes;

  /// The same, once read.
  SizeRule for_any_axis;
  ByName<std::vector<SizeRule>> for_last_axes;

  /// `back` is 1 for the last axis.
  const SizeRule& rule_for(std::string_view operand, int back) const;

  LOCKSTEP_FIELDS(dtypes, attributes, not_together, min_rank, max_rank, operands, partial,
                  arithmetic, sizes, shapes)
};

struct Declaration {
  /// Throws InvalidArgument, with the key and the cause.
  explicit Declaration(const Value& json);

  /// Why it does not take a valid call, or "" if it does.
  std::string why_unsupported(const Op& op, const OperandSpecs& operands,
                              const Dict& attributes) const;
  /// Whether it takes a valid call, and makes a promise on its attributes.
  bool takes(const Op& op, const OperandSpecs& operands, const std::any& options) const;
  /// Moves a call toward what it takes. The call may then be invalid, or still not taken.
  void adapt(const Op& op, Proposal& call, Rng& rng) const;
  /// Its own settings among a case's, without their prefix. Throws InvalidArgument for one that it
  /// has not declared, or a value of another kind.
  Dict settings_from(const Dict& settings) const;
  /// Of all the attributes of a call, those that go to the adapter.
  Dict attributes_to_send(const Op& op, Dict attributes) const;

  EngineInfo info;
  ByName<OpSupport> ops;
  /// Set in the place of `ops`.
  std::optional<ModelSupport> models;
  bool declares_accumulator = false;
  /// The file name extension of its snippets, if it gives any.
  std::string language;
};

/// Every attribute of the op: those that are given, and the defaults of the rest.
Dict with_defaults(const Op& op, const Dict& given);

}  // namespace lockstep::fuzz
