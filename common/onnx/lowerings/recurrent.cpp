// RNN, GRU and LSTM, unrolled over time.

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

using Activate = std::function<Wire(const Wire&)>;

/// For all directions. Each takes what it needs from the lists of alphas and betas.
std::vector<Activate> activations_of(const Site& n, const std::vector<std::string>& names) {
  static const std::map<std::string, std::vector<std::string>> parameters{
      {"Relu", {}},
      {"Tanh", {}},
      {"Sigmoid", {}},
      {"Softsign", {}},
      {"Softplus", {}},
      {"LeakyRelu", {"alpha"}},
      {"Elu", {"alpha"}},
      {"ThresholdedRelu", {"alpha"}},
      {"HardSigmoid", {"alpha", "beta"}},
      {"Affine", {"alpha", "beta"}},
      {"ScaledTanh", {"alpha", "beta"}}};
  std::map<std::string, std::size_t> used;
  return collect<Activate>(names, [&](const std::string& name) {
    require(parameters.contains(name), "lockstep lacks the activation {}", quote(name));
    Attributes attributes;
    for (const std::string& parameter : parameters.at(name)) {
      const std::vector<double>& given = n.attribute("activation_" + parameter).numbers;
      if (used[parameter] < given.size())
        attributes[parameter].numbers = {given[used[parameter]++]};
    }
    return [&n, name, attributes](const Wire& x) {
      const Site site{n.builder, {x}, attributes, n.opset, 1};
      // These two are no ops of their own.
      if (name == "Affine") return site.number("alpha", 1) * x + site.number("beta", 0);
      if (name == "ScaledTanh") return site.number("alpha") * (site.number("beta") * x)("tanh");
      return lowerings().at(name)(site)[0];
    };
  });
}

/// One direction of a layer.
struct Layer {
  Wire gate(const Wire& all, int number) const { return part(all, -1, number * width, width); }
  /// Of a gate, after the clip.
  Wire activate(int number, const Wire& x) const {
    if (!site.has("clip")) return activations[number](x);
    return activations[number](x("clip", ClipOptions{-site.number("clip"), site.number("clip")}));
  }
  Wire recur(const Wire& hidden) const {
    return op("matmul", {hidden, recurrence, recurrent_bias}, MatmulOptions{.transpose_b = true});
  }

  const Site& site;
  std::span<const Activate> activations;
  std::int64_t width;
  Wire recurrence;
  Wire recurrent_bias;
  Wire peepholes;
};

/// From the input's share of every gate, and the states, to the next states. The first is the
/// output.
using Cell = Wires (*)(const Layer&, const Wire& input, const Wires& states);

Wires plain_cell(const Layer& layer, const Wire& input, const Wires& states) {
  return {layer.activate(0, input + layer.recur(states[0]))};
}

Wires gru_cell(const Layer& layer, const Wire& input, const Wires& states) {
  const Wire& hidden = states[0];
  const Wire recurred = layer.recur(hidden);
  const Wire gates = layer.activate(0, input + recurred);
  const Wire update = layer.gate(gates, 0);
  const Wire reset = layer.gate(gates, 1);
  const Wire remembered = layer.site.flag("linear_before_reset")
                              ? reset * layer.gate(recurred, 2)
                              : layer.gate(layer.recur(reset * hidden), 2);
  return {(1 - update) * layer.activate(1, layer.gate(input, 2) + remembered) + update * hidden};
}

Wires lstm_cell(const Layer& layer, const Wire& input, const Wires& states) {
  const Wire sums = input + layer.recur(states[0]);
  const auto gate = [&](int number, const Wire& cell) {
    const Wire peep = layer.peepholes ? layer.gate(layer.peepholes, number) * cell : Wire();
    return layer.activate(0, plus(layer.gate(sums, number), peep));
  };
  const Wire admit = gate(0, states[1]);
  const Wire keep = layer.site.flag("input_forget") ? 1 - admit : gate(2, states[1]);
  const Wire cell = keep * states[1] + admit * layer.activate(1, layer.gate(sums, 3));
  const bool is_clipped =
      layer.site.has("clip") && layer.site.builder.reads_otherwise(Ambiguity::clipped_cell);
  return {gate(1, cell) * (is_clipped ? layer.activate(2, cell) : layer.activations[2](cell)),
          cell};
}

struct Kind {
  Cell cell;
  std::size_t states;
  std::vector<std::string> activations;
};

/// Gives the outputs of all times as [T, 1, N, H], and then each last state as [1, N, H].
Wires run_direction(const Site& n, const Kind& kind, int direction, bool is_reversed,
                    std::span<const Activate> activations) {
  const bool batch_first = n.flag("layout");
  const auto own = [&](std::size_t position, int axis = 0) {
    return n.optional(position) ? item(n[position], axis, direction) : Wire();
  };
  const Wire biases = own(3) ? reshaped(own(3), {2, -1}) : Wire();
  const Layer layer{n,     activations, n[2].size(2), own(2), biases ? item(biases, 0, 1) : biases,
                    own(7)};
  require(n.integer("hidden_size", layer.width) == layer.width,
          "its hidden_size is not that of its weights");
  const Wire x = batch_first ? permuted(n[0], {1, 0, 2}) : n[0];
  const Wire inputs = op("matmul", {x, own(1), biases ? item(biases, 0, 0) : biases},
                         MatmulOptions{.transpose_b = true});
  const Wire zeros = expanded(x.like(0), {x.size(1), layer.width});
  Wires states;
  for (std::size_t i = 0; i < kind.states; ++i)
    states.push_back(n.optional(5 + i) ? own(5 + i, batch_first ? 1 : 0) : zeros);

  require(x.size(0) > 0, "its sequence is empty");
  Wires outputs;
  for (std::int64_t step = 0; step < x.size(0); ++step) {
    const std::int64_t time = is_reversed ? x.size(0) - 1 - step : step;
    const Wires next = kind.cell(layer, item(inputs, 0, time), states);
    const Wire is_running = n.optional(4) ? along(n[4], 0, 2) > time : Wire();
    for (std::size_t i = 0; i < states.size(); ++i)
      states[i] = is_running ? where(is_running, next[i], states[i]) : next[i];
    outputs.push_back(is_running ? where(is_running, next[0], zeros) : next[0]);
  }
  if (is_reversed) std::ranges::reverse(outputs);
  Wires results{reshaped(joined(outputs, 0), {x.size(0), 1, x.size(1), layer.width})};
  for (Wire& state : states) {
    if (n.optional(4) && !n.builder.reads_otherwise(Ambiguity::empty_sequence))
      state = where(along(n[4], 0, 2) > 0, state, zeros);
    results.push_back(with_axis(state, 0));
  }
  return results;
}

Lowering recurrent(const Kind& kind) {
  return [=](const Site& n) {
    const auto way = n.choice("direction", {"forward", "reverse", "bidirectional"});
    const std::size_t each = kind.activations.size();
    std::vector<std::string> names = n.attribute("activations").texts;
    for (int i = 0; i < 2 && !n.has("activations"); ++i)
      names.insert(names.end(), kind.activations.begin(), kind.activations.end());
    require(names.size() >= (way == "bidirectional" ? 2 : 1) * each, "it has too few activations");
    const std::vector<Activate> activations = activations_of(n, names);

    if (n.optional(4)) guard_lengths(n[4], n[0].size(n.flag("layout") ? 1 : 0));
    Wires results = run_direction(n, kind, 0, way == "reverse", activations);
    const Wires backwards =
        way == "bidirectional"
            ? run_direction(n, kind, 1, true, std::span(activations).subspan(each))
            : Wires();
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!backwards.empty()) results[i] = joined({results[i], backwards[i]}, -3);
      if (n.flag("layout"))
        results[i] = permuted(results[i], i == 0 ? Dims{2, 0, 1, 3} : Dims{1, 0, 2});
    }
    return results;
  };
}

}  // namespace

void add_recurrent(Lowerings& table) {
  table["RNN"] = recurrent({plain_cell, 1, {"Tanh"}});
  table["GRU"] = recurrent({gru_cell, 1, {"Sigmoid", "Tanh"}});
  table["LSTM"] = recurrent({lstm_cell, 2, {"Sigmoid", "Tanh", "Tanh"}});
}

}  // namespace lockstep::lowering
