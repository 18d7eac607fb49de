#include <set>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/onnx/export/files.h"
#include "fuzz/onnx/judge/referee.h"
#include "fuzz/onnx/shrink/edits.h"
#include "fuzz/record/measured.h"
#include "fuzz/runners/worker.h"

namespace lockstep::fuzz {
namespace {

Case case_from(const Parts& parts, const Case& base) {
  return pruned({base.name, base.note, base.settings, {parts.tensors, {}}, {}, false, parts.model});
}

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

class ModelShrinker final : public Shrinking {
 public:
  ModelShrinker(const Check& check, Case start, Finding finding, const ShrinkOptions& options,
                Engine& folder)
      : check_(check),
        options_(options),
        folder_(folder),
        best_{std::move(start), std::move(finding)},
        parts_(best_.test_case),
        specimen_(std::make_unique<Specimen>(best_.test_case, folder)) {}

  const Parts& parts() const override { return parts_; }
  const Specimen& specimen() const override { return *specimen_; }

  bool attempt(const Edit& edit) override {
    best_.is_unfinished |= stopwatch_.seconds() > options_.time_limit.count();
    if (best_.is_unfinished || options_.is_enough(best_.finding)) return false;
    Case candidate;
    std::unique_ptr<Specimen> specimen;
    try {
      Parts edited = parts_;
      edit(edited);
      candidate = case_from(edited, best_.test_case);
      if (candidate.graph.inputs().empty() || !tried_.insert(digest_of(candidate)).second)
        return false;
      specimen = std::make_unique<Specimen>(candidate, folder_);
      specimen->check_guards();
      if (is_strict_ && !specimen->is_strictly_valid()) return false;
    } catch (const InvalidArgument&) {
      return false;
    }
    options_.on_progress(best_.test_case);
    const Verdict verdict = check_(candidate);
    const Finding* again = verdict.of_engine(best_.finding.engine);
    if (again == nullptr || !is_same_fault(best_.finding, *again) || !options_.keeps(*again))
      return false;
    best_ = {std::move(candidate), *again};
    parts_ = Parts(best_.test_case);
    specimen_ = std::move(specimen);
    return has_shrunk_ = true;
  }

  Shrunk run() {
    tried_.insert(digest_of(best_.test_case));
    do {
      has_shrunk_ = false;
      for (const auto pass : {drop_nodes, simplify_declarations, simplify_nodes, shrink_shapes})
        pass(*this);
      if (!has_shrunk_) simplify_values(*this);
    } while (has_shrunk_);
    return best_;
  }

  /// Of a network: just the nodes that are to blame, with as few of those around them as will do.
  bool isolate(const Names& culprits) {
    const ByName<Listed> values = true_values(specimen_->transcript());
    const auto nodes = specimen_->nodes();
    std::set<std::size_t> kept;
    for (const std::string& name : culprits) {
      const auto found = std::ranges::find(nodes, name, &lowering::Node::name);
      if (found != nodes.end()) kept.insert(found - nodes.begin());
    }
    for (int margin = 0; margin < 4 && !kept.empty(); ++margin) {
      if (attempt([&](Parts& parts) { keep_only(kept, values, parts); })) return true;
      for (const std::size_t place : std::set(kept)) {
        for (const std::string& name : uses_of(parts_.model.nodes[place]))
          kept.insert(specimen_->maker_of(name).value_or(place));
      }
    }
    if (!attempt([](Parts&) {})) return false;
    // A refusal names no node. Halving comes near it much sooner than dropping one at a time.
    for (std::size_t run = parts_.model.nodes.size() / 2; run > 2; run /= 2) {
      for (std::size_t first = 0; first + run <= parts_.model.nodes.size();) {
        kept.clear();
        for (std::size_t place = 0; place < parts_.model.nodes.size(); ++place) {
          if (place < first || place >= first + run) kept.insert(place);
        }
        if (!attempt([&](Parts& parts) { keep_only(kept, values, parts); })) first += run;
      }
    }
    return true;
  }

 private:
  void keep_only(const std::set<std::size_t>& kept, const ByName<Listed>& values,
                 Parts& parts) const {
    std::set<std::string> varying;
    for (const Input& input : specimen_->inputs()) varying.insert(input.name);
    std::vector<bool> varies;
    parts.model.outputs.clear();
    for (const ModelNode& node : parts.model.nodes) {
      const Names uses = uses_of(node);
      varies.push_back(node.op != "Shape" && std::ranges::any_of(uses, [&](const auto& name) {
                         return varying.contains(name);
                       }));
      if (varies.back()) varying.insert(node.out.begin(), node.out.end());
      if (!kept.contains(varies.size() - 1)) continue;
      for (const std::string& name : uses) std::erase(parts.model.outputs, name);
      std::ranges::remove_copy(node.out, std::back_inserter(parts.model.outputs), "");
    }
    for (std::size_t place = varies.size(); place-- > 0;) {
      if (!kept.contains(place)) parts.cut(place, *specimen_, values, !varies[place]);
    }
  }

  const Check& check_;
  const ShrinkOptions& options_;
  Engine& folder_;
  Stopwatch stopwatch_;
  Shrunk best_;
  Parts parts_;
  std::unique_ptr<Specimen> specimen_;
  bool is_strict_ = specimen_->is_strictly_valid();
  std::set<std::string> tried_;
  bool has_shrunk_ = false;
};

}  // namespace

bool Parts::all_uses(const std::string& name,
                     const std::function<bool(const ModelNode&, std::size_t)>& holds) const {
  return std::ranges::all_of(model.nodes, [&](const ModelNode& node) {
    for (std::size_t i = 0; i < node.in.size(); ++i) {
      if (node.in[i] == name && !holds(node, i)) return false;
    }
    // A branch or an attribute has rules of its own.
    return std::ranges::count(uses_of(node), name) == std::ranges::count(node.in, name);
  });
}

void Parts::cut(std::size_t node, const Specimen& specimen, const ByName<Listed>& values,
                bool as_constants) {
  for (const std::string& name : model.nodes.at(node).out) {
    if (name.empty()) continue;
    const Listed& tensor = values.at(name);
    tensors.push_back({name, tensor->spec(), tensor, static_cast<Id>(tensors.size())});
    model.types[name] = name_of(specimen.value(name).type);
    if (as_constants) model.constants.push_back(name);
    std::erase(model.outputs, name);
  }
  model.nodes.erase(model.nodes.begin() + static_cast<std::ptrdiff_t>(node));
}

Shrunk shrink_model(const Check& check, const Case& test_case, const Finding& finding,
                    const ShrinkOptions& options, Engine& folder) {
  if (test_case.has_nodes()) return ModelShrinker(check, test_case, finding, options, folder).run();

  const Specimen shipped(test_case, folder);
  const std::string& path = test_case.model.value().file;
  const lowering::Definition flat =
      lowering::read_definition(exporting::without_functions(path), {folder_of(path)});
  Case whole = case_with_nodes(flat, shipped.inputs());
  std::tie(whole.name, whole.settings) = std::tie(test_case.name, test_case.settings);
  // With nodes, each goes by its first output.
  Names culprits;
  for (const lowering::Node& node : flat.body.nodes) {
    const auto is_it = [&](const std::string& name) {
      return node.name == name || node.name.starts_with(name + "/");
    };
    if (std::ranges::any_of(finding.nodes, is_it))
      culprits.push_back(*std::ranges::find_if_not(node.outputs, &std::string::empty));
  }
  ModelShrinker shrinker(check, whole, finding, options, folder);
  require(shrinker.isolate(culprits),
          "the fault does not show in a part of the model, so it cannot be shrunk");
  return shrinker.run();
}

}  // namespace lockstep::fuzz
