// Loops are unrolled, and a sequence is a list that exists only during the import.

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

Wire scalar_of(const Site& n, ElementType type, std::int64_t value) {
  return n.builder.constant(type, {}, [&](std::int64_t) { return value; });
}

Wire sequence_of(const Site& n, Wires items) {
  return {.builder = &n.builder, .items = std::make_shared<Wires>(std::move(items))};
}

const Wires& items_of(const Wire& sequence) {
  require(sequence.items && !sequence.is_absent, "it needs a sequence, and gets another value");
  return *sequence.items;
}

/// `limit` is the first position that is too large. A negative one counts from the end.
std::int64_t position_in(const Site& n, std::size_t operand, std::int64_t limit) {
  const std::int64_t size = std::ssize(items_of(n[0]));
  const std::int64_t given =
      n.optional(operand) ? integers_of(reshaped(n[operand], {1}))[0] : limit - 1;
  require(given >= -size && given < limit && limit > 0, "a sequence of {} has no position {}", size,
          given);
  return given < 0 ? given + size : given;
}

Wire stacked(const Wires& items, std::int64_t axis) {
  require(!items.empty(), "it has no tensor to join");
  const int at = with_axis(items[0], 0).resolved(axis);
  return joined(collect<Wire>(items, [&](const Wire& x) { return with_axis(x, at); }), at);
}

/// Values that a body hands on to its next run, and those that it gives in each.
struct LoopState {
  void take(std::span<const Wire> results) {
    require(results.size() >= carried.size(), "its body has too few outputs");
    std::ranges::copy(results.first(carried.size()), carried.begin());
    gathered.resize(results.size() - carried.size());
    for (std::size_t i = 0; i < gathered.size(); ++i)
      gathered[i].push_back(results[carried.size() + i]);
  }

  Wires carried;
  std::vector<Wires> gathered;
};

/// What a body that never ran has gathered for one of its outputs.
Wire nothing_for(const Site& n, std::size_t output) {
  const Body* body = n.attribute("body").body.get();
  require(body != nullptr && output < body->outputs.size(), "its body has too few outputs");
  Dims shape = body->outputs[output].fixed_shape().value_or(Shape());
  shape.insert(shape.begin(), 0);
  return n.builder.constant(body->outputs[output].type, shape, [](std::int64_t) { return 0; });
}

Results lower_loop(const Site& n) {
  require(n.optional(0) || n.optional(1), "it never ends");
  const std::int64_t most = n.optional(0) ? n.builder.measured(n[0]) : INT64_MAX;
  Wire goes_on = n.optional(1) ? n[1] : scalar_of(n, ElementType::boolean, 1);
  LoopState state{
      {n.operands.begin() + std::min<std::int64_t>(std::ssize(n.operands), 2), n.operands.end()}};
  for (std::int64_t turn = 0; turn < most && n.builder.measured(goes_on) != 0; ++turn) {
    Wires arguments{scalar_of(n, ElementType::int64, turn), goes_on};
    arguments.insert(arguments.end(), state.carried.begin(), state.carried.end());
    const Wires results = n.run_body(arguments);
    require(!results.empty(), "its body has too few outputs");
    if (n.optional(1)) goes_on = results[0];
    state.take(std::span(results).subspan(1));
  }
  Wires results = state.carried;
  for (const Wires& each : state.gathered) results.push_back(stacked(each, 0));
  while (results.size() < n.results) results.push_back(nothing_for(n, results.size() + 1));
  return results;
}

Results lower_scan(const Site& n) {
  require(n.opset >= 9, "lockstep lacks Scan before opset 9");
  const std::int64_t scanned = n.integer("num_scan_inputs");
  const std::int64_t first = std::ssize(n.operands) - scanned;
  require(scanned > 0 && first >= 0, "it cannot scan {} inputs", scanned);
  const auto setting = [&](const char* attribute, std::size_t i) {
    const Dims given = n.integers(attribute, Dims());
    return i < given.size() ? given[i] : 0;
  };
  const std::int64_t length = n[first].size(setting("scan_input_axes", 0));
  LoopState state{{n.operands.begin(), n.operands.begin() + first}};
  for (std::int64_t turn = 0; turn < length; ++turn) {
    Wires arguments = state.carried;
    for (std::int64_t i = 0; i < scanned; ++i) {
      const Wire& x = n[first + i];
      const int axis = x.resolved(setting("scan_input_axes", i));
      require(x.size(axis) == length, "its inputs differ in length");
      arguments.push_back(
          item(x, axis, setting("scan_input_directions", i) != 0 ? length - 1 - turn : turn));
    }
    state.take(n.run_body(arguments));
  }
  Wires results = state.carried;
  for (std::size_t i = 0; i < state.gathered.size(); ++i) {
    if (setting("scan_output_directions", i) != 0) std::ranges::reverse(state.gathered[i]);
    results.push_back(stacked(state.gathered[i], setting("scan_output_axes", i)));
  }
  while (results.size() < n.results) results.push_back(nothing_for(n, results.size()));
  return results;
}

Results lower_sequence_map(const Site& n) {
  const std::size_t length = items_of(n[0]).size();
  LoopState state{{}, std::vector<Wires>(n.results)};
  for (std::size_t i = 0; i < length; ++i) {
    state.take(n.run_body(collect<Wire>(n.operands, [&](const Wire& x) {
      require(!x.items || x.items->size() == length, "its sequences differ in length");
      return x.items ? (*x.items)[i] : x;
    })));
  }
  return collect<Wire>(state.gathered, [&](const Wires& items) { return sequence_of(n, items); });
}

Wire lower_split_to_sequence(const Site& n) {
  const int axis = n[0].resolved(n.integer("axis", 0));
  const std::int64_t size = n[0].size(axis);
  const Dims given = n.optional(1) ? integers_of(n[1]) : Dims{1};
  const bool repeats = !n.optional(1) || n[1].rank() == 0;
  require(!repeats || given[0] > 0, "its parts must be longer than 0");
  const bool keeps_axis = n.optional(1) || n.flag("keepdims", true);
  Wires parts;
  std::int64_t first = 0;
  while (repeats ? first < size : parts.size() < given.size()) {
    const std::int64_t length = repeats ? std::min(given[0], size - first) : given[parts.size()];
    parts.push_back(keeps_axis ? part(n[0], axis, first, length) : item(n[0], axis, first));
    first += length;
  }
  require(first == size, "its parts add up to {}, not {}", first, size);
  return sequence_of(n, parts);
}

void add_sequences(Lowerings& table) {
  table["SequenceEmpty"] =
      table["SequenceConstruct"] = [](const Site& n) { return sequence_of(n, n.operands); };
  table["SequenceAt"] = [](const Site& n) {
    return items_of(n[0])[position_in(n, 1, std::ssize(items_of(n[0])))];
  };
  table["SequenceInsert"] = [](const Site& n) {
    Wires items = items_of(n[0]);
    items.insert(items.begin() + position_in(n, 2, std::ssize(items) + 1), n[1]);
    return sequence_of(n, items);
  };
  table["SequenceErase"] = [](const Site& n) {
    Wires items = items_of(n[0]);
    items.erase(items.begin() + position_in(n, 1, std::ssize(items)));
    return sequence_of(n, items);
  };
  table["SequenceLength"] = [](const Site& n) {
    return scalar_of(n, ElementType::int64, std::ssize(items_of(n[0])));
  };
  table["ConcatFromSequence"] = [](const Site& n) {
    const Wires& items = items_of(n[0]);
    return n.flag("new_axis") || items.empty() ? stacked(items, n.integer("axis"))
                                               : joined(items, n.integer("axis"));
  };
  table["SplitToSequence"] = lower_split_to_sequence;
  table["SequenceMap"] = lower_sequence_map;
}

}  // namespace

void add_control_flow(Lowerings& table) {
  table["Loop"] = lower_loop;
  table["Scan"] = lower_scan;
  add_sequences(table);
  table["Optional"] = [](const Site& n) {
    Wire absent = sequence_of(n, {});
    absent.is_absent = true;
    return n.optional(0) ? n[0] : absent;
  };
  table["OptionalHasElement"] = [](const Site& n) {
    return scalar_of(n, ElementType::boolean, n.optional(0) && !n[0].is_absent ? 1 : 0);
  };
  table["OptionalGetElement"] = [](const Site& n) {
    require(!n[0].is_absent, "its value is absent");
    return n[0];
  };
}

}  // namespace lockstep::lowering
