#include "common/onnx/importer.h"

#include "common/onnx/input_files.h"
#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

/// The values that a body can see, and how it was called.
struct Scope {
  const Wire* find(const std::string& name) const {
    const auto found = values.find(name);
    return found != values.end() ? &found->second : outer != nullptr ? outer->find(name) : nullptr;
  }
  void define(const std::string& name, const Wire& wire) {
    require(name.empty() || values.emplace(name, wire).second, "the value {} is defined twice",
            quote(name));
  }

  std::int64_t opset;
  /// For the names of its nodes.
  std::string prefix;
  /// Those of the call, in a function.
  Attributes attributes;
  /// For a branch.
  const Scope* outer = nullptr;
  int depth = 0;
  std::unordered_map<std::string, Wire> values;
};

/// ONNX demands such an order, but tools that edit models do not all keep to it.
std::vector<const Node*> in_order_of_use(const std::vector<Node>& nodes) {
  std::unordered_map<std::string, std::size_t> makers;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) makers.emplace(output, i);
  }
  makers.erase("");
  std::vector<std::vector<std::size_t>> users(nodes.size());
  std::vector<std::size_t> awaited(nodes.size());
  std::set<std::size_t> ready;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& use : uses_of(nodes[i])) {
      if (!makers.contains(use)) continue;
      users[makers[use]].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) ready.insert(i);
  }
  std::vector<const Node*> order;
  while (!ready.empty()) {
    const std::size_t next = ready.extract(ready.begin()).value();
    order.push_back(&nodes[next]);
    for (const std::size_t user : users[next]) {
      if (--awaited[user] == 0) ready.insert(user);
    }
  }
  for (std::size_t i = 0; i < nodes.size(); ++i)
    require(awaited[i] == 0, "the node {} waits on a cycle of nodes", quote(nodes[i].name));
  return order;
}

bool allows(const Port& port, const Shape& shape) {
  return !port.axes ||
         std::ranges::equal(*port.axes, shape, [](const Port::Axis& axis, std::int64_t size) {
           return axis.size.value_or(size) == size;
         });
}

void check_fit(const Port& port, const TensorSpec& spec) {
  require(spec.dtype == dtype_for(port.type) && allows(port, spec.shape),
          "the input {} must be {}, not {}", quote(port.name), printable(to_string(port)),
          to_string(spec));
}

void check_range(const Port& port, const HostTensor& values) {
  if (values.dtype() != DType::int32) return;
  const auto [least, greatest] = range_of(port.type);
  for (const std::int32_t value : values.values<std::int32_t>()) {
    require(value >= least && value <= greatest, "the input {} is {}, which cannot hold {}",
            quote(port.name), name_of(port.type), value);
  }
}

bool has_fixed_type(const std::string& op, const Wires& results) {
  // Rounding is what such a cast is there for.
  if (op.starts_with("Cast")) return results[0].is_float() && size_of(results[0].type) < 4;
  const auto has = [&](const char* part) { return op.find(part) != std::string::npos; };
  return has("uantize") || has("QLinear") || has(".QGemm") || has(".QAttention") || op == "Celu" ||
         op == "IsInf" || op == "Range" || op == "NonMaxSuppression" || is_random(op);
}

class Importer {
 public:
  Importer(const Definition& model, Engine& folder, const Model::InputReader& read, IdleNodes idle,
           Doubles doubles, const std::optional<Interpretation>& interpretation = {})
      : model_(model), builder_(folder, read, doubles, interpretation), idle_(idle) {
    if (idle == IdleNodes::dropped) builder_.pack_weights();
  }

  ReferenceGraph run(const std::vector<Graph::Input>& inputs) {
    const Body& body = model_.body;
    Scope scope{model_.opset};
    for (const Graph::Input& input : inputs) {
      const auto port = std::ranges::find(body.inputs, input.name, &Port::name);
      if (port == body.inputs.end())
        throw InvalidArgument(unknown_name("input", input.name, body.inputs, &Port::name));
      check_fit(*port, input.spec);
      if (const auto* listed = std::get_if<Graph::Listed>(&input.source);
          listed && !input.true_values)
        check_range(*port, **listed);
      scope.define(input.name, builder_.input(input, port->type));
    }
    for (const Port& port : body.inputs) {
      require(scope.find(port.name) != nullptr || body.constants.contains(port.name),
              "the input {} is not given", quote(port.name));
    }
    Wires outputs = lower(body, scope);
    std::vector<Port> ports = body.outputs;
    std::vector<std::string> misdeclared;
    for (std::size_t i = 0; i < outputs.size() && model_.declares_outputs && !builder_.is_literal();
         ++i) {
      const Port& port = ports[i];
      require(outputs[i] && outputs[i].spec().dtype == dtype_for(port.type),
              "the output {} is declared as {}, but computed as {}", quote(port.name),
              name_of(port.type), name_of(outputs[i].type));
      if (port.type == outputs[i].type && allows(port, outputs[i].shape())) continue;
      misdeclared.push_back(fmt::format("The output {} is declared as {}, but computed as {}{}.",
                                        quote(port.name), printable(to_string(port)),
                                        name_of(outputs[i].type), to_string(outputs[i].shape())));
    }
    if (builder_.is_literal()) add_inner_values(scope, ports, outputs);
    ReferenceGraph done = builder_.finish(collect<std::string>(ports, &Port::name), outputs);
    done.sources = std::move(sources_);
    done.types = std::move(types_);
    done.untaken = std::move(untaken_);
    done.misdeclared = std::move(misdeclared);
    return done;
  }

 private:
  void add_inner_values(const Scope& scope, std::vector<Port>& ports, Wires& values) const {
    for (const Node* node : in_order_of_use(model_.body.nodes)) {
      for (const std::string& name : node->outputs) {
        if (name.empty() || std::ranges::count(model_.body.outputs, name, &Port::name) > 0 ||
            value_of(name, scope).items)
          continue;
        ports.push_back({name});
        values.push_back(value_of(name, scope));
      }
    }
  }

  static Wire value_of(const std::string& name, const Scope& scope) {
    if (name.empty()) return {};
    const Wire* wire = scope.find(name);
    require(wire != nullptr, "nothing defines the value {}", quote(name));
    return *wire;
  }

  Wires lower(const Body& body, Scope& scope) {
    require(scope.depth <= max_depth, "functions or branches nest over {} deep, or call themselves",
            max_depth);
    for (const auto& [name, constant] : body.constants) {
      builder_.enter(scope.prefix + name);
      // An input that is given takes the place of its default.
      scope.values.try_emplace(name, builder_.constant(constant));
    }
    for (const Node* node :
         builder_.is_literal() ? in_order_of_use(body.nodes) : needed_nodes(body))
      lower(*node, scope);
    for (const auto& [name, wire] : scope.values) types_[scope.prefix + name] = wire.type;
    return collect<Wire>(body.outputs,
                         [&](const Port& port) { return value_of(port.name, scope); });
  }

  void lower(const Node& node, Scope& scope) {
    require(++nodes_ <= max_nodes, "the model has over {} nodes", max_nodes);
    const std::string name = scope.prefix + node.name;
    const auto in_node = [&](auto action) {
      return within(fmt::format("the node {} ({})", quote(name), printable(node.op)), action);
    };
    builder_.enter(name, node.op);
    Site site = in_node([&] { return site_of(node, scope); });
    int runs = 0;
    site.run_body = [&](const Wires& arguments) {
      Wires given = run_body(site, arguments, fmt::format("{}/{}/", name, runs++), scope);
      builder_.enter(name, node.op);
      return given;
    };
    Wires results;
    // An error inside names its own node.
    if (const auto called = model_.functions.find(node.op); called != model_.functions.end()) {
      results = call(called->second, site, name, scope);
    } else if (node.op == "If") {
      Scope inner{scope.opset, scope.prefix, scope.attributes, &scope, scope.depth + 1};
      const Body* branch = in_node([&] { return branch_taken(site); });
      if (!builder_.is_constant(site[0])) untaken_.push_back(name);
      results = lower(*branch, inner);
    } else {
      results = in_node([&]() -> Wires {
        if (scope.depth == 0 && !is_known(model_, node.op) && !model_.given.empty())
          return as_given(node);
        return lowered(node.op, site);
      });
      in_node([&] { require(!results.empty(), "it has no output"); });
      sources_[name] = {node.op, has_fixed_type(node.op, results),
                        node.op == "Pow" && builder_.op_behind(results[0]) == "square",
                        results[0].type};
      for (Wire& result : results) {
        if (!result || result.items) continue;
        if (idle_ == IdleNodes::kept) result = builder_.as_own(result);
        builder_.mark_result(result);
      }
    }
    in_node([&] {
      require(site.results <= results.size(), "lockstep gives {} of its outputs, not {}",
              results.size(), site.results);
      for (std::size_t i = 0; i < site.results; ++i) scope.define(node.outputs[i], results[i]);
    });
  }

  Site site_of(const Node& node, const Scope& scope) {
    Site site{builder_,
              collect<Wire>(node.inputs, [&](const auto& name) { return value_of(name, scope); }),
              {},
              scope.opset,
              node.outputs.size()};
    // Even an output without a name takes its share of a Split.
    while (node.op != "Split" && site.results > 0 && node.outputs[site.results - 1].empty())
      --site.results;
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.reference.empty()) {
        site.attributes[name] = attribute;
      } else if (scope.attributes.contains(attribute.reference)) {
        site.attributes[name] = scope.attributes.at(attribute.reference);
      }
    }
    require(scope.opset > 0 || model_.functions.contains(node.op),
            "the model states no opset for it");
    require(scope.opset >= 7 || !site.has("broadcast"),
            "lockstep lacks the broadcasting of opsets before 7");
    return site;
  }

  static const Body* branch_taken(const Site& site) {
    const char* branch = number_of(site[0]) != 0 ? "then_branch" : "else_branch";
    require(site.attribute(branch).body != nullptr, "it lacks the attribute {}", branch);
    return site.attribute(branch).body.get();
  }

  /// In a reference graph, each may as well be anything else.
  Wires as_given(const Node& node) {
    return collect<Wire>(node.outputs, [&](const std::string& name) -> Wire {
      if (name.empty()) return {};
      require(model_.given.contains(name), "lockstep lacks this op");
      Wire given = builder_.constant(model_.given.at(name));
      if (!builder_.is_literal()) return given;
      const Wire floats = held_as(given, ElementType::float32);
      const Wire any = builder_.either(floats, floats.like(NAN));
      return held_as(any("reshape", ShapeOptions{given.shape()}), given.type);
    });
  }

  Wires run_body(const Site& site, const Wires& arguments, const std::string& prefix,
                 const Scope& outer) {
    const Body* body = site.attribute("body").body.get();
    require(body != nullptr, "it lacks the attribute body");
    require(body->inputs.size() == arguments.size(), "its body has {} inputs, not {}",
            body->inputs.size(), arguments.size());
    require(++nodes_ <= max_nodes, "the model has over {} nodes", max_nodes);
    Scope scope{outer.opset, prefix, outer.attributes, &outer, outer.depth + 1};
    for (std::size_t i = 0; i < arguments.size(); ++i)
      scope.define(body->inputs[i].name, arguments[i]);
    return lower(*body, scope);
  }

  Wires call(const Function& function, const Site& site, const std::string& name,
             const Scope& caller) {
    Scope scope{function.opset, name + "/", site.attributes, nullptr, caller.depth + 1};
    scope.attributes.insert(function.defaults.begin(), function.defaults.end());
    for (std::size_t i = 0; i < function.body.inputs.size(); ++i)
      scope.define(function.body.inputs[i].name, site.optional(i));
    return lower(function.body, scope);
  }

  const Definition& model_;
  Builder builder_;
  IdleNodes idle_;
  std::map<std::string, ModelGraph::Node> sources_;
  std::map<std::string, ElementType> types_;
  std::vector<std::string> untaken_;
  std::int64_t nodes_ = 0;
};

/// Host steps tie a graph to the values of its inputs, so they are the second choice.
ReferenceGraph on_host_if_needed(Doubles doubles,
                                 const std::function<ReferenceGraph(Doubles)>& import) {
  try {
    return import(doubles);
  } catch (const InvalidArgument& error) {
    if (doubles != Doubles::kept || !needs_64_bits(error.what())) throw;
  }
  return import(Doubles::on_host);
}

}  // namespace

bool is_known(const Definition& model, const std::string& op) {
  return op == "If" || lowerings().contains(op) || model.functions.contains(op);
}

std::vector<std::string> unknown_results(const Definition& model) {
  std::vector<std::string> results;
  for (const Node& node : model.body.nodes) {
    if (!is_known(model, node.op))
      results.insert(results.end(), node.outputs.begin(), node.outputs.end());
  }
  std::erase(results, "");
  return results;
}

std::set<std::string> uses_of(const Node& node) {
  std::set<std::string> uses(node.inputs.begin(), node.inputs.end());
  for (const auto& [key, attribute] : node.attributes) {
    if (!attribute.body) continue;
    const Body& branch = *attribute.body;
    std::set<std::string> outer;
    for (const Node& inner : branch.nodes) outer.merge(uses_of(inner));
    for (const Port& output : branch.outputs) outer.insert(output.name);
    for (const Node& inner : branch.nodes) {
      for (const std::string& name : inner.outputs) outer.erase(name);
    }
    for (const auto& [name, constant] : branch.constants) outer.erase(name);
    for (const Port& input : branch.inputs) outer.erase(input.name);
    uses.merge(outer);
  }
  return uses;
}

std::vector<const Node*> needed_nodes(const Body& body) {
  std::set<std::string> needed;
  for (const Port& output : body.outputs) needed.insert(output.name);
  const auto is_needed = [&](const auto& name) { return !name.empty() && needed.contains(name); };
  std::vector<const Node*> nodes = in_order_of_use(body.nodes);
  for (std::size_t i = nodes.size(); i-- > 0;) {
    if (std::ranges::any_of(nodes[i]->outputs, is_needed)) {
      needed.merge(uses_of(*nodes[i]));
    } else {
      nodes[i] = nullptr;
    }
  }
  std::erase(nodes, nullptr);
  return nodes;
}

ModelGraph import_graph(const Definition& model, Engine& folder,
                        const std::vector<Graph::Input>& inputs, const Model::InputReader& read,
                        IdleNodes idle, Doubles doubles) {
  return static_cast<ModelGraph&&>(on_host_if_needed(
      doubles, [&](Doubles how) { return Importer(model, folder, read, idle, how).run(inputs); }));
}

ReferenceGraph import_reference(const Definition& model, Engine& folder,
                                const std::vector<Graph::Input>& inputs, Doubles doubles,
                                const Interpretation& interpretation) {
  return on_host_if_needed(doubles, [&](Doubles how) {
    return Importer(model, folder, {}, IdleNodes::kept, how, interpretation).run(inputs);
  });
}

}  // namespace lockstep::lowering

void lockstep::check_input(const Port& port, const TensorSpec& spec) {
  lowering::check_fit(port, spec);
}
