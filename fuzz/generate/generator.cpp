#include "fuzz/generate/generator.h"

#include <rapidcheck/Gen.h>
#include <rapidcheck/shrinkable/Create.h>

#include <lockstep/compile.h>

#include "common/base/numeric.h"
#include "common/base/text.h"
#include "common/ops/axes.h"
#include "fuzz/check/edges.h"
#include "fuzz/generate/values.h"

namespace lockstep::fuzz {
namespace {

/// From here on, a sum of floats has a bound that could hide a term.
constexpr std::int64_t long_sum = 200;
/// The share of cases that keep only their final results, as applications do.
constexpr double hiding_share = 0.1;

/// Nothing, if the call is invalid.
std::optional<TensorSpec> result_of(const Op& op, const OperandSpecs& operands,
                                    const Dict& attributes) {
  try {
    return op.check(operands, op.options_from(operands, attributes));
  } catch (const OpError&) {
    return std::nullopt;
  }
}

/// Operands of one dtype that broadcast against each other.
Proposal propose_elementwise(ShapeRng& draw, const Op& op) {
  const TensorSpec first = draw.subject();
  std::vector<Shape> shapes{first.shape};
  for (Shape all = first.shape; shapes.size() < op.parameters.size();) {
    shapes.push_back(draw.chance(0.3) ? all : draw.partner(all));
    all = broadcast(all, shapes.back());
  }
  draw.shuffle(shapes);
  Proposal proposal;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    proposal.operands.emplace_back(
        TensorSpec{shapes[i], op.parameters[i].dtype.value_or(first.dtype)});
  }
  return proposal;
}

/// How many calls are drawn for a large case, before it is given up.
constexpr int large_attempts = 400;

/// Large cases cost tens of usual ones, or thousands, so a campaign has them on a schedule.
enum class Scale : std::uint8_t {
  usual,
  /// Several layers with weights, to be compiled.
  network,
  /// The same, but not where that builds programs.
  quick_network,
  /// A layer or two at the sizes that networks have.
  real,
  /// One axis lies beside a threshold that is too far out for a usual case.
  long_axis,
  /// One operand has more elements than a float32 can count.
  huge,
};

constexpr bool is_network(Scale scale) {
  return scale == Scale::network || scale == Scale::quick_network;
}

/// Builds one case, valid by construction. Single ops on fresh inputs find little, so its steps
/// have a history: producers that dirty padding, shared operands, repeats, near twins, views,
/// reads, and allocations that follow a `dispose` of the same size.
class CaseBuilder {
 public:
  CaseBuilder(const GeneratorConfig& config, const rc::Random& random)
      : config_(config), draw_(random), case_{.graph = Graph(*config.ops)} {}

  Case build(Scale scale) {
    choose_settings(scale);
    if (scale == Scale::real && add_real_calls()) return std::move(case_);
    if (scale == Scale::long_axis && add_long_call()) return std::move(case_);
    if (scale == Scale::huge && add_huge_call()) return std::move(case_);
    limit_to(usual_max_elements, usual_max_work);
    draw_.aim_at(thresholds_);
    mode_ = value_mode();
    if (is_network(scale) && add_network(scale)) return std::move(case_);
    length_ = 1 + draw_.weighted({12, 16, 18, 16, 13, 10, 8, 7});
    const bool invalid = promised_.refuses_invalid && draw_.chance(0.02);
    if (invalid) --length_;

    while (room() > 0) {
      switch (calls_.empty() ? 0 : draw_.weighted({64, 18, 6, 12})) {
        case 0: add_call(pick_op()); break;
        case 1: add_twin(); break;
        case 2: graph_.add_step({"read", {draw_.pick(live_)}}); break;
        default: add_recycling();
      }
    }
    if (invalid) add_invalid_call();
    if (!invalid && draw_.chance(hiding_share)) graph_.add_final_outputs();
    return std::move(case_);
  }

 private:
  // What keeps a case to about a millisecond.
  static constexpr std::int64_t usual_max_elements = 40'000;
  static constexpr std::int64_t usual_max_work = 80'000;

  /// A proposal that has been checked, with its result and its cost.
  struct Call {
    const Op* op;
    Proposal proposal;
    TensorSpec result;
    std::int64_t terms;
  };

  void choose_settings(Scale scale) {
    case_.settings = config_.settings;
    for (const EngineInfo& engine : config_.describe(config_.settings)) {
      for (const Variation& variation : engine.variations) {
        // Tiny limits and budgets would refuse a large case, or spread it over a million draws.
        if (scale != Scale::usual && !is_network(scale) && variation.values.front().is<double>())
          continue;
        if (!draw_.chance(variation.share) || case_.settings.find(variation.setting) != nullptr)
          continue;
        case_.settings.set(variation.setting, draw_.pick(variation.values));
      }
    }
    for (const EngineInfo& engine : config_.describe(case_.settings)) {
      thresholds_.insert(thresholds_.end(), engine.thresholds.begin(), engine.thresholds.end());
      promised_.elements = std::min(promised_.elements, engine.promises.elements);
      promised_.special_values &= engine.promises.special_values;
      promised_.large_integers &= engine.promises.large_integers;
      promised_.refuses_invalid &= engine.promises.refuses_invalid;
    }
  }

  void limit_to(std::int64_t elements, std::int64_t work) {
    max_elements_ = std::min(elements, promised_.elements);
    max_work_ = work;
  }

  ValueMode value_mode() {
    while (true) {
      const ValueMode mode = draw_value_mode(draw_);
      if (promised_.special_values || mode != ValueMode::special) return mode;
    }
  }

  /// The more operands and attributes an op has, the more ways it has to go wrong.
  const Op& pick_op() {
    constexpr std::int64_t most_choices = 11;
    while (true) {
      const Op& op = config_.ops->at(draw_.pick(config_.targets));
      if (draw_.between(1, most_choices) <= std::ssize(op.parameters) + std::ssize(op.attributes))
        return op;
    }
  }

  const Op& pick_layer() {
    static const std::vector<std::vector<std::string>> kinds{
        {"conv2d", "conv2d", "depthwise_conv2d", "matmul", "matmul"},
        {"add", "add", "add", "mul", "mul", "sub", "div", "relu", "relu6", "clip", "sigmoid",
         "prelu"},
        {"batch_norm"},
        {"transpose", "transpose", "reshape", "reshape", "slice", "slice", "concat", "pad",
         "gather"},
        {"max_pool", "avg_pool", "conv2d_transpose", "mean", "sum", "max"}};
    // As in real networks, a product is mostly followed by a norm or an activation.
    const bool after_product =
        !graph_.steps().empty() && std::ranges::count(kinds[0], graph_.steps().back().op) > 0;
    const int kind = after_product
                         ? draw_.weighted({8, 40, 36, 8, 4, 4})
                         : draw_.weighted({calls_.empty() ? 200.0 : 22.0, 30, 6, 24, 9, 15});
    if (kind == std::ssize(kinds)) return pick_op();
    const std::string& name = draw_.pick(kinds[kind]);
    return std::ranges::count(config_.targets, name) > 0 ? config_.ops->at(name) : pick_op();
  }

  int room() const { return length_ - static_cast<int>(graph_.steps().size()); }

  bool is_taken(const Op& op, const Proposal& call) const {
    return !config_.takes || config_.takes(op, call.operands, call.options);
  }

  /// Whether the call is valid and taken, once it has been moved toward that.
  bool adapts(const Op& op, Proposal& call) {
    try {
      Proposal moved = call;
      config_.adapt(op, moved, draw_);
      op.check(moved.operands, moved.options);
      call = std::move(moved);
      return is_taken(op, call);
    } catch (const InvalidArgument&) {
      return false;
    }
  }

  /// For a step that only feeds or follows those under test.
  bool is_taken(const std::string& op, const std::vector<TensorSpec>& operands,
                const Dict& attributes = {}) const {
    const Op& row = config_.ops->at(op);
    return !config_.takes ||
           is_taken(row, {{operands.begin(), operands.end()}, row.parse(attributes)});
  }

  bool can_reshape(const TensorSpec& spec, const Shape& shape) const {
    return is_taken("reshape", {spec}, {{"shape", Value::list_of(shape)}});
  }

  Proposal propose(const Op& op, const std::optional<TensorSpec>& existing) {
    const auto& recipe = config_.entries->at(op.name).recipe;
    // In the end, a call that is skipped is better than none.
    constexpr int attempts = 400;
    constexpr int attempts_on_existing = 10;
    for (int attempt = 0;; ++attempt) {
      draw_.begin(op, attempt < attempts_on_existing ? existing : std::nullopt, max_elements_);
      Proposal proposal = recipe ? recipe(draw_) : propose_elementwise(draw_, op);
      if (is_taken(op, proposal) || (config_.adapt && adapts(op, proposal)) || attempt == attempts)
        return proposal;
    }
  }

  bool affordable(const OperandSpecs& operands, const TensorSpec& result,
                  std::int64_t terms) const {
    const auto fits = [&](const std::optional<TensorSpec>& spec) {
      return !spec || spec->shape.elements() <= max_elements_;
    };
    return fits(result) && std::ranges::all_of(operands, fits) &&
           result.shape.elements() * terms <= max_work_;
  }

  std::optional<Call> draw_call(const Op& op, const std::optional<TensorSpec>& existing) {
    constexpr int attempts = 8;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      Proposal proposal = propose(op, existing);
      const TensorSpec result = op.check(proposal.operands, proposal.options);
      const std::int64_t terms =
          config_.entries->at(op.name).terms(proposal.operands, proposal.options);
      if (affordable(proposal.operands, result, terms))
        return Call{&op, std::move(proposal), result, terms};
    }
    return std::nullopt;
  }

  void add_call(const Op& op) {
    Id offered = Graph::none;
    if (!live_.empty() && draw_.chance(0.6))
      offered = draw_.coin() ? live_.back() : draw_.pick(live_);
    std::optional<Call> call = draw_call(op, graph_.specs_of({offered})[0]);
    constexpr int attempts = 1000;
    for (int attempt = 0; !call; ++attempt) {
      require(attempt < attempts, "no call of {} fits in {} elements", op.name, max_elements_);
      call = draw_call(op, std::nullopt);
    }
    add_call(*call, offered);
  }

  void add_call(const Call& call, Id offered) {
    Step step{call.op->name, {}, call.op->print(call.proposal.options)};
    for (std::size_t i = 0; i < call.proposal.operands.size(); ++i) {
      if (step.operands.emplace_back(add_operand(call, i, offered)) == offered)
        offered = Graph::none;
    }
    add_step(calls_.emplace_back(step, call.terms).first);
  }

  bool add_real_call(std::int64_t elements, Id offered) {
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

  /// Each of the next four makes a whole case. It is false if the engines or the ops under test
  /// allow none.
  bool add_real_calls() {
    draw_.aim_at_real_sizes();
    // Whole numbers would hide lost bits, and the probes of any other values bring them anyway.
    mode_ = std::array{ValueMode::integers, ValueMode::moderate,
                       ValueMode::lifelike}[draw_.weighted({15, 45, 40})];
    const std::int64_t elements = std::int64_t{1}
                                  << (14 + 2 * draw_.weighted({30, 40, 27, 2.6, 0.4}));
    if (!add_real_call(elements, Graph::none)) return false;
    if (draw_.chance(0.3)) add_real_call(elements, live_.back());
    // Engines specialise a call that comes again, and that is the code which applications run.
    if (draw_.chance(0.08)) add_step(calls_.back().first);
    return true;
  }

  /// A case past a driver's loop cap.
  bool add_long_call() {
    std::vector<Threshold> far = thresholds_;
    std::erase_if(far,
                  [](const Threshold& threshold) { return threshold.size <= usual_max_elements; });
    if (far.empty()) return false;
    Threshold chosen = draw_.pick(far);
    // A limit that is passed by one step may lose so little that it does not show.
    if (draw_.coin()) chosen.size += draw_.between(2, chosen.size);
    draw_.aim_at({chosen});
    limit_to(3 * chosen.size + 3, 4 * chosen.size);

    // Half of them want a long loop, and not just a long axis.
    const bool long_loop = draw_.coin();
    for (int attempt = 0; attempt < large_attempts; ++attempt) {
      const std::optional<Call> call = draw_call(pick_op(), std::nullopt);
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

  /// A case past what a float can count.
  bool add_huge_call() {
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

    for (int attempt = 0; attempt < large_attempts; ++attempt) {
      const std::optional<Call> call = draw_call(pick_op(), spec);
      if (!call || std::ranges::count(call->proposal.operands, spec) != 1) continue;
      const TensorSpec source{{columns, planes * rows}};
      add_call(*call, can_reshape(source, spec.shape)
                          ? add_reshape(add_input(source, ValueMode::moderate), spec.shape)
                          : Graph::none);
      return true;
    }
    return false;
  }

  /// A case for the compiler: a few layers in a row, with weights, of the kinds that passes
  /// rewrite.
  bool add_network(Scale scale) {
    Value where = true;
    if (scale == Scale::quick_network) {
      const std::vector<EngineInfo> engines = config_.describe(config_.settings);
      const auto quick = std::ranges::find_if(engines, [](const EngineInfo& engine) {
        return engine.compiles && !engine.builds_programs;
      });
      if (quick == engines.end()) return false;
      where = quick->name;
    }
    if (!config_.compiles_all) case_.settings.set(compile_setting, where);
    for (const FieldInfo& pass : describe_fields<CompileOptions>()) {
      if (draw_.chance(0.06) && case_.settings.find(pass.name) == nullptr)
        case_.settings.set(pass.name, false);
    }
    length_ = static_cast<int>(draw_.between(3, 12));
    add_call(pick_layer());
    for (int attempts = 0; room() > 0 && attempts < 100; ++attempts) {
      const Id offered = draw_.chance(0.85) ? live_.back() : draw_.pick(live_);
      const std::optional<Call> call = draw_call(pick_layer(), graph_.spec_of(offered));
      if (!call || call->result.shape.elements() == 0) continue;
      // An op that cannot take what it is offered starts a branch of its own.
      if (std::ranges::count(call->proposal.operands, graph_.spec_of(offered)) > 0 ||
          draw_.chance(0.1))
        add_call(*call, offered);
    }

    std::vector<Input> inputs = graph_.inputs();
    const double of_weights = draw_.chance(0.5) ? 1 : 0.6;
    for (Input& input : inputs)
      input.is_constant = draw_.chance(&input == inputs.data() ? 0.05 : of_weights);
    graph_ = Graph(std::move(inputs), graph_.steps(), {}, graph_.ops());
    // Now and then, one that a fusion would swallow.
    if (draw_.chance(0.25)) graph_.add_output(draw_.pick(graph_.steps()).result);
    graph_.add_final_outputs();
    return true;
  }

  /// An earlier call again: as it was, with one attribute changed, or as a sibling op. That is what
  /// shows a cache whose key leaves something out.
  void add_twin() {
    auto [step, terms] = draw_.pick(calls_);
    const Op& op = config_.ops->at(step.op);
    if (!is_live(step.operands[0])) return;
    const OperandSpecs operands = graph_.specs_of(step.operands);

    const int change = draw_.weighted({1, op.attributes.empty() ? 0.0 : 3.0, 2});
    if (change == 1) {
      const Dict other = op.print(propose(op, operands[0]).options);
      const std::string_view name = draw_.pick(op.attributes).name;
      step.attributes.erase(name);
      if (const Value* value = other.find(name)) step.attributes.set(name, *value);
    } else if (change == 2) {
      std::vector<std::string> siblings;
      for (const Op& other : config_.ops->all()) {
        if (other.parameters.size() == op.parameters.size() &&
            std::ranges::equal(other.attributes, op.attributes, {}, &FieldInfo::name,
                               &FieldInfo::name) &&
            std::ranges::count(config_.targets, other.name) > 0) {
          siblings.push_back(other.name);
        }
      }
      step.op = draw_.pick(siblings);
    }
    if (!std::ranges::all_of(step.operands,
                             [&](Id id) { return id == Graph::none || is_live(id); }))
      return;
    const std::optional<TensorSpec> result =
        result_of(config_.ops->at(step.op), operands, step.attributes);
    const Op& twin = config_.ops->at(step.op);
    if (result && affordable({}, *result, terms) &&
        is_taken(twin, {operands, twin.parse(step.attributes)}))
      add_step(step);
  }

  /// Releases a tensor, perhaps one with a live view, and allocates another of its size.
  void add_recycling() {
    if (live_.size() < 2) return;
    const auto victim = live_.begin() + draw_.between(0, std::ssize(live_) - 1);
    const Id released = *victim;
    const TensorSpec spec = graph_.spec_of(released);
    live_.erase(victim);
    if (room() >= 3 && draw_.coin()) {
      const Shape shape = draw_.coin() ? spec.shape : draw_.reshaped(spec.shape);
      if (can_reshape(spec, shape)) add_reshape(released, shape);
    }
    graph_.add_step({"dispose", {released}});
    if (room() > 0) add_produced(spec, mode_);
  }

  /// A call that is one small change away from a valid one.
  void add_invalid_call() {
    const Op& op = pick_op();
    constexpr int attempts = 20;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const std::optional<Call> call = draw_call(op, std::nullopt);
      if (!call) continue;
      OperandSpecs operands = call->proposal.operands;
      Step step{op.name, {}, op.print(call->proposal.options), "refused"};
      std::optional<TensorSpec>& operand = operands[draw_.between(0, std::ssize(operands) - 1)];
      const int change = draw_.weighted({4, 2, 3, 1});
      if (change == 0 && operand && operand->shape.rank() > 0) {
        const int axis = static_cast<int>(draw_.axis(operand->shape.rank()));
        operand->shape = operand->shape.with(axis, draw_.size());
      } else if (change == 1 && operand) {
        operand->dtype = draw_.pick({DType::float32, DType::int32, DType::boolean});
      } else if (change == 2 && !op.attributes.empty()) {
        const std::string_view name = draw_.pick(op.attributes).name;
        const Value number = draw_.pick({-7, -1, 0, 7});
        const Value* old = step.attributes.find(name);
        List list = old != nullptr && old->is<List>() && !old->as_list().empty() ? old->as_list()
                                                                                 : List{1, 1};
        list[draw_.between(0, std::ssize(list) - 1)] = number;
        step.attributes.set(name, draw_.chance(0.7) ? list : number);
      } else {
        operands.pop_back();
      }
      if (result_of(op, operands, step.attributes) || operands.empty() ||
          !affordable(operands, {}, 1))
        continue;
      for (const auto& spec : operands)
        step.operands.push_back(spec ? add_input(*spec, mode_) : Graph::none);
      graph_.add_any_step(step);
      case_.expect.error = true;
      return;
    }
    length_ = static_cast<int>(graph_.steps().size()) + 1;
    add_call(op);
  }

  Id add_input(const TensorSpec& spec, ValueMode mode, const Domain& domain = {}) {
    return live_.emplace_back(graph_.add_input(draw_input(draw_, spec, mode, domain, promised_)));
  }

  Id add_step(Step step) { return live_.emplace_back(graph_.add_step(std::move(step))); }

  Id add_reshape(Id x, const Shape& shape) {
    return add_step({"reshape", {x}, {{"shape", Value::list_of(shape)}}});
  }

  /// A new tensor that some kernel has written.
  Id add_produced(const TensorSpec& spec, ValueMode mode, const Domain& domain = {}) {
    const auto source = [&](const Shape& shape) {
      return add_input({shape, spec.dtype}, mode, domain);
    };
    const auto ones = [&](const Shape& shape) {
      Input input = draw_input(draw_, {shape, spec.dtype}, mode, domain, promised_);
      input.source = Fill{1};
      return live_.emplace_back(graph_.add_input(input));
    };
    const double floats = spec.dtype == DType::float32 ? 1 : 0;
    const double numbers = spec.dtype == DType::boolean ? 0 : 1;
    const auto apply = [&](const std::string& op, const std::vector<Shape>& shapes,
                           const Dict& attributes = {}) {
      const auto specs = collect<TensorSpec>(shapes, [&](const Shape& shape) {
        return TensorSpec{shape, spec.dtype};
      });
      if (!is_taken(op, specs, attributes)) return source(spec.shape);
      Step step{op, {source(shapes[0])}, attributes};
      if (shapes.size() > 1) step.operands.push_back(ones(shapes[1]));
      return add_step(step);
    };
    // Each leaves something else in the padding: ones, NaN from 0 / 0, or copies of real elements.
    switch (draw_.weighted({3, 1, 4 * numbers, 2 * floats, floats, floats})) {
      case 0:
        return apply("reshape", {draw_.reshaped(spec.shape)},
                     {{"shape", Value::list_of(spec.shape)}});
      case 1:
        return apply("transpose",
                     {permuted(spec.shape, resolve_permutation({}, spec.shape.rank()))});
      case 2: return apply("add", {spec.shape, {}});
      case 3: return apply("div", {spec.shape, spec.shape});
      case 4: return apply("relu", {spec.shape});
      default: return apply("exp", {spec.shape});
    }
  }

  Id add_operand(const Call& call, std::size_t index, Id offered) {
    const std::optional<TensorSpec>& spec = call.proposal.operands[index];
    if (!spec) return Graph::none;
    const auto own_domain = call.proposal.domains.find(index);
    if (own_domain != call.proposal.domains.end() && draw_.chance(0.9)) {
      return add_input(*spec, ValueMode::moderate, own_domain->second);
    }
    const auto fits = [&](Id value) {
      return value != Graph::none && graph_.spec_of(value) == *spec;
    };
    if (fits(offered)) return offered;
    const auto shared = std::ranges::find_if(live_, fits);
    if (shared != live_.end() && draw_.chance(0.25)) return *shared;

    ValueMode mode = draw_.chance(0.1) ? value_mode() : mode_;
    if (call.terms >= long_sum && !draw_.is_real() && draw_.chance(0.9)) mode = ValueMode::integers;
    const Domain& domain = config_.entries->at(call.op->name).domain;
    return room() > 1 && draw_.chance(0.4) ? add_produced(*spec, mode, domain)
                                           : add_input(*spec, mode, domain);
  }

  bool is_live(Id value) const { return std::ranges::count(live_, value) > 0; }

  const GeneratorConfig& config_;
  ShapeRng draw_;
  Case case_;
  Graph& graph_ = case_.graph;
  std::vector<Id> live_;
  /// The calls of ops under test so far, which twins are made from.
  std::vector<std::pair<Step, std::int64_t>> calls_;
  int length_ = 1;
  ValueMode mode_ = ValueMode::integers;
  std::vector<Threshold> thresholds_;
  /// What every engine promises, so that no time goes on what would not be checked.
  Promises promised_;
  /// What this case can afford.
  std::int64_t max_elements_ = 0;
  std::int64_t max_work_ = 0;
};

/// Real sizes take about half of a campaign's time. The periods are primes, so that every shard
/// gets its share.
Scale scale_of(const GeneratorConfig& config, std::int64_t index) {
  if (index % 39'989 == 3'000) return Scale::huge;
  if (index % 601 == 300) return Scale::long_axis;
  if (config.real_period > 0 && (index + 1) % config.real_period == 0) return Scale::real;
  // Its programs take a driver as long as several hundred usual cases do, so they soon thin out.
  const std::int64_t period = index < 3'000 ? 199 : 1'999;
  if (config.compiles_all || (config.has_compiler && index % period == 100)) return Scale::network;
  return config.has_compiler && index % 13 == 6 ? Scale::quick_network : Scale::usual;
}

}  // namespace

Case draw_case(std::int64_t seed, std::int64_t index,
               const std::function<Case(const rc::Random&)>& build) {
  // RapidCheck's size is ignored: what matters is a shape's relation to the engines' thresholds.
  const rc::Gen<Case> cases = [&](const rc::Random& random, int /*size*/) {
    return rc::shrinkable::just(build(random));
  };
  Case test_case =
      cases(rc::Random::Key{static_cast<std::uint64_t>(seed), static_cast<std::uint64_t>(index)})
          .value();
  test_case.name = fmt::format("seed {} case {}", seed, index);
  return test_case;
}

Case generate_case(const GeneratorConfig& config, std::int64_t seed, std::int64_t index) {
  require(!config.targets.empty(), "there is no op to test");
  return draw_case(seed, index, [&](const rc::Random& random) {
    return CaseBuilder(config, random).build(scale_of(config, index));
  });
}

}  // namespace lockstep::fuzz
