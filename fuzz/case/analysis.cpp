#include "fuzz/case/analysis.h"

#include "common/text.h"
#include "fuzz/case/limits.h"

namespace lockstep::fuzz {
namespace {

/// Which names exist, and which of them are still live.
class Names {
 public:
  void define(const std::string& name) {
    require(!name.empty(), "a name is missing or empty");
    if (!live_.emplace(name, true).second)
      throw InvalidArgument("the name " + quote(name) + " is used twice");
  }

  bool& find(const std::string& name) {
    const auto found = live_.find(name);
    if (found != live_.end()) return found->second;
    std::vector<std::string_view> known;
    known.reserve(live_.size());
    for (const auto& entry : live_) known.emplace_back(entry.first);
    throw InvalidArgument(unknown_name("name", name, known));
  }

  void follow(const Step& step) {
    if (!step.computes()) {
      require(
          step.in.size() == 1 && !step.in[0].empty() && step.out.empty() && step.attributes.empty(),
          R"({} takes one name in "in", and has no "out" or "attrs")", step.op);
    }
    for (const std::string& name : step.in) {
      if (!name.empty() && !find(name))
        throw InvalidArgument(quote(name) + " is used after dispose");
    }
    if (step.is_dispose()) find(step.in[0]) = false;
    if (!step.computes()) return;
    require(!step.out.empty(), R"("out" is missing)");
    define(step.out);
  }

 private:
  std::map<std::string, bool> live_;
};

}  // namespace

Analysis::Analysis(const Case& program, const OpTable& ops) {
  Names names;
  Budget budget(std::ssize(program.inputs), std::ssize(program.steps));
  for (const Input& input : program.inputs) {
    names.define(input.name);
    budget.add_tensor(input.spec);
    specs[input.name] = input.spec;
  }
  int number = 0;
  for (const Step& step : program.steps) {
    within("step " + std::to_string(++number), [&] {
      const Op* op = step.computes() ? &ops.at(step.op) : nullptr;
      names.follow(step);
      if (op == nullptr) return;
      if (!step.attributes.empty())
        step.attributes.check_keys("attribute", field_names(op->attributes));
      if (invalid_step != 0) return;
      try {
        const OperandSpecs operands = operands_of(step);
        const TensorSpec result = op->check(operands, op->options_from(operands, step.attributes));
        budget.add_step(step, operands, result);
        specs[step.out] = result;
      } catch (const OpError& error) {
        invalid_step = number;
        broken_rule = error.what();
      }
    });
  }
  for (const KnownAnswer& answer : program.expect)
    within("expect", [&] { names.find(answer.name); });
}

OperandSpecs Analysis::operands_of(const Step& step) const {
  OperandSpecs operands(step.in.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!step.in[i].empty()) operands[i] = specs.at(step.in[i]);
  }
  return operands;
}

}  // namespace lockstep::fuzz
