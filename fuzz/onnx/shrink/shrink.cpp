#include "fuzz/onnx/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

bool is_same_fault(const Finding& one, const Finding& other) {
  if (one.nodes.empty()) return one.same_fault(other);
  if (one.needs_optimiser && one.needs_optimiser != other.needs_optimiser) return false;
  const auto is_wrong_result = [](const Finding& each) {
    return each.kind == Fault::value || each.kind == Fault::shape;
  };
  // A node that fails is often only the first to be given a wrong result.
  if (is_wrong_result(other))
    return is_wrong_result(one) ||
           (one.kind == Fault::error && other.nodes.size() < one.nodes.size());
  return one.kind == other.kind && (one.kind != Fault::error || one.says_the_same(other));
}

/// Keeps the nodes of these names, and gives the results of all others as tensors.
bool keep_only(ModelEditor& editor, const std::set<std::string>& kept) {
  return editor.attempt([&](ModelParts& parts) {
    const std::set<std::string> varying = parts.varying_values();
    std::vector<Port>& outputs = parts.definition.body.outputs;
    outputs.clear();
    std::set<std::string> used;
    for (const Node& node : editor.model().nodes()) {
      if (kept.contains(node.name)) used.merge(lowering::uses_of(node));
    }
    for (const Node& node : editor.model().nodes()) {
      for (const std::string& name : node.outputs) {
        if (kept.contains(node.name) && !name.empty() && !used.contains(name))
          outputs.push_back({name});
      }
      const auto is_used = [&](const std::string& name) {
        return !name.empty() && used.contains(name);
      };
      if (!kept.contains(node.name) && std::ranges::any_of(node.outputs, is_used))
        editor.cut(parts, node, !varying.contains(node.name));
    }
  });
}

/// Of a network, it keeps just the nodes that are to blame, with as few around them as will do.
bool isolate(ModelEditor& editor, std::set<std::string> kept) {
  for (int margin = 0; margin < 4 && !kept.empty(); ++margin) {
    if (keep_only(editor, kept)) return true;
    std::set<std::string> used;
    for (const Node& node : editor.model().nodes()) {
      if (kept.contains(node.name)) used.merge(lowering::uses_of(node));
    }
    kept.merge(used);
  }
  if (!editor.attempt([](ModelParts&) {})) return false;
  // A refusal names no node. Halving comes near it much sooner than dropping one node at a time.
  const auto count = [&] { return editor.model().nodes().size(); };
  for (std::size_t run = count() / 2; run > 2; run /= 2) {
    for (std::size_t first = 0; first + run <= count();) {
      kept.clear();
      for (std::size_t place = 0; place < count(); ++place) {
        if (place < first || place >= first + run) kept.insert(editor.model().nodes()[place].name);
      }
      if (!keep_only(editor, kept)) first += run;
    }
  }
  return true;
}

}  // namespace

void ModelEditor::refresh() {
  model_.emplace(*shrinker_.best().test_case.model);
  true_values_.reset();
  if (!is_strict_) is_strict_ = model_->is_strictly_valid();
}

const ByName<Listed>& ModelEditor::true_values() {
  return true_values_ ? *true_values_ : true_values_.emplace(model_->true_values());
}

Names ModelEditor::tensors() const {
  Names names = collect<std::string>(parts().inputs, &Input::name);
  for (const auto& [name, constant] : parts().definition.body.constants) names.push_back(name);
  return names;
}

bool ModelEditor::attempt(const std::function<void(ModelParts&)>& edit) {
  const bool is_kept = shrinker_.attempt([&] {
    ModelParts edited = parts();
    edit(edited);
    edited.prune();
    std::ranges::sort(edited.inputs, {}, &Input::name);
    Case candidate = case_with_nodes(edited);
    const Case& best = shrinker_.best().test_case;
    std::tie(candidate.name, candidate.note, candidate.settings) =
        std::tie(best.name, best.note, best.settings);
    require(!candidate.graph.inputs().empty(), "it has no tensor");
    const OnnxModel model(*candidate.model);
    model.reference();
    model.check_guards();
    require(!*is_strict_ || model.is_strictly_valid(), "it breaks a rule of ONNX");
    return candidate;
  });
  if (is_kept) refresh();
  return is_kept;
}

void ModelEditor::cut(ModelParts& parts, const Node& node, bool as_constants) {
  for (const std::string& name : node.outputs) {
    if (name.empty()) continue;
    parts.set_tensor(name, {model_->value(name).type, true_values().at(name)}, as_constants);
    std::erase_if(parts.definition.body.outputs,
                  [&](const Port& port) { return port.name == name; });
  }
}

bool all_uses(const ModelParts& parts, const std::string& name,
              const std::function<bool(const Node&, std::size_t)>& holds) {
  return std::ranges::all_of(parts.definition.body.nodes, [&](const Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == name && !holds(node, i)) return false;
    }
    // A branch has rules of its own.
    return node.op != "If" || !lowering::uses_of(node).contains(name);
  });
}

Shrunk shrink_model(const Check& check, const Case& test_case, const Finding& finding,
                    const ShrinkOptions& options) {
  Case start = test_case;
  std::set<std::string> culprits;
  if (!test_case.has_nodes()) {
    const ModelParts whole = OnnxModel(*test_case.model).without_functions();
    start = case_with_nodes(whole);
    std::tie(start.name, start.settings) = std::tie(test_case.name, test_case.settings);
    // In a case, each node goes by its first result.
    for (const Node& node : whole.definition.body.nodes) {
      const auto is_it = [&](const std::string& name) {
        return node.name == name || node.name.starts_with(name + "/");
      };
      if (std::ranges::any_of(finding.nodes, is_it))
        culprits.insert(*std::ranges::find_if_not(node.outputs, &std::string::empty));
    }
  }
  // Any model can be cut to one row or column, where a known fault would take the place of its own.
  const auto is_gained = [&](const std::string& trait) {
    return test_case.has_nodes() && trait.starts_with("one_") && !finding.took_all({trait});
  };
  Shrinker shrinker(check, {start, finding}, options,
                    [&](const Case&, const Finding& found, const Finding& best) {
                      return is_same_fault(best, found) &&
                                     std::ranges::none_of(found.paths, is_gained)
                                 ? std::optional(found)
                                 : std::nullopt;
                    });
  ModelEditor editor(shrinker);
  require(start.model == test_case.model || isolate(editor, culprits),
          "the fault does not show in a part of the model, so it cannot be shrunk");
  const auto on_model = [&](void (*pass)(ModelEditor&)) -> Shrinker::Pass {
    return [&, pass] { pass(editor); };
  };
  do {
    shrinker.run(collect<Shrinker::Pass>(
        std::array{drop_nodes, simplify_declarations, simplify_nodes, shrink_shapes}, on_model));
  } while (shrinker.run({on_model(simplify_values)}));
  return shrinker.best();
}

}  // namespace lockstep::fuzz
