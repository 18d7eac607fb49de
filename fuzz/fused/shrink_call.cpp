#include "fuzz/fused/shrink_call.h"

#include <bit>

#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

class CallShrinker {
 public:
  CallShrinker(Shrinker& shrinker, const CallSpace& space) : shrinker_(shrinker), space_(space) {}

  void dense_layout() {
    shrinker_.attempt([&] { return call_of(operands(), {}, best().note); });
  }

  /// A fault at a tile's edge needs a size just past a power of two, and most others a tiny one.
  void smaller_sizes() {
    for (const auto& [name, axis] : space_.axes) {
      const AxisSizes sizes = space_.sizes_of(operands());
      const std::int64_t size = sizes.at(name);
      const std::int64_t step = axis.rule.multiple_of;
      std::set<std::int64_t> smaller{step, 2 * step, size / 2, size - step};
      for (std::int64_t power = 2; power < size; power *= 2) smaller.insert({power, power + step});
      if (!axis.multiple_of.empty()) smaller.insert(sizes.at(axis.multiple_of));
      for (const std::int64_t each : smaller) {
        if (each > 0 && each < size && resize(sizes, name, each)) break;
      }
    }
  }

  void simpler_values() {
    const std::array<ElementChange, 3> changes{
        [](double, std::int64_t) { return 1; }, [](double, std::int64_t) { return 0; },
        [](double value, std::int64_t) { return std::round(value); }};
    for (std::size_t i = 0; i < space_.operands.size(); ++i) {
      const OperandRule& rule = space_.operands[i];
      if (rule.role == OperandRule::Role::kept || rule.role == OperandRule::Role::choices ||
          rule.order != OperandRule::Order::any || !simplified_.insert(i).second)
        continue;
      for (const ElementChange& change : changes) {
        if (replace_values(i, change)) break;
      }
    }
  }

 private:
  const Case& best() const { return shrinker_.best().test_case; }
  std::vector<Listed> operands() const { return operands_of(best()); }

  bool resize(AxisSizes sizes, const std::string& name, std::int64_t size) {
    sizes[name] = size;
    if (!space_.allows(sizes)) return false;
    const std::vector<Shape> shapes = space_.shapes_under(sizes);
    return std::ranges::any_of(std::array{false, true}, [&](bool keeps_end) {
      return shrinker_.attempt([&] {
        std::vector<Listed> parts = operands();
        for (std::size_t i = 0; i < parts.size(); ++i) {
          const OperandRule& rule = space_.operands[i];
          const bool is_cut = parts[i]->shape() != shapes[i];
          require(!is_cut || rule.order == OperandRule::Order::any, "its order would be lost");
          const bool from_end = keeps_end && rule.role != OperandRule::Role::kept;
          parts[i] = space_.made_valid(
              i, is_cut ? *cropped(*parts[i], shapes[i], from_end) : *parts[i], sizes);
        }
        return call_of(parts, best().settings, best().note);
      });
    });
  }

  bool replace_values(std::size_t operand, const ElementChange& change) {
    return shrinker_.attempt([&] {
      std::vector<Listed> all = operands();
      const Listed changed = with_elements(*all[operand], all[operand]->dtype(), change);
      all[operand] = space_.made_valid(operand, *changed, space_.sizes_of(all));
      return call_of(all, best().settings, best().note);
    });
  }

  Shrinker& shrinker_;
  const CallSpace& space_;
  std::set<std::size_t> simplified_;
};

}  // namespace

Shrunk shrink_call(const Check& check, const CallSpace& space, const Case& call,
                   const Finding& finding, Seconds time_limit) {
  const ShrinkOptions options{.time_limit = time_limit};
  Shrinker shrinker(
      check, {call, finding}, options, [&](const Case&, const Finding& found, const Finding&) {
        const bool is_same = found.kind == finding.kind &&
                             (found.kind != Fault::error || found.sounds_like(finding));
        return is_same ? std::optional(found) : std::nullopt;
      });
  CallShrinker edits(shrinker, space);
  const auto try_edits = [&](auto pass) { (edits.*pass)(); };
  // Plain values are tried last, since they may take away what lets a smaller size fail.
  shrinker.run(std::array{&CallShrinker::dense_layout, &CallShrinker::smaller_sizes}, try_edits);
  shrinker.run(std::array{&CallShrinker::simpler_values, &CallShrinker::smaller_sizes}, try_edits);
  return shrinker.best();
}

}  // namespace lockstep::fuzz
