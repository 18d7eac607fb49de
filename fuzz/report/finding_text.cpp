// One finding as text: what is wrong, the case that shows it, and what to do next.

#include "common/base/text.h"
#include "common/formats/json.h"
#include "fuzz/case/case_files.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {
namespace {

using LabelledLines = std::vector<std::pair<std::string, std::string>>;

std::string place_of_fault(const Finding& finding) {
  if (!finding.nodes.empty()) {
    return fmt::format("{} is wrong in {} ({})", finding.engine, finding.op,
                       join(collect<std::string>(finding.nodes, quote)));
  }
  const std::string region =
      finding.region.empty()
          ? ""
          : fmt::format(", the last of {} from step {} on that are checked together",
                        count_text(std::ssize(finding.region), "step"), finding.region.front());
  return fmt::format("{} {} at {}{}", finding.engine,
                     finding.kind == Fault::drift ? "has drifted"
                     : finding.cause              ? "loses the answer"
                                                  : "is wrong",
                     step_text(finding.step, finding.op, finding.node), region);
}

/// An engine that takes whole models does not show its kernels, so its paths describe the model.
std::string_view name_for_paths(const Finding& finding) {
  return finding.nodes.empty() ? "kernel paths" : "model traits";
}

/// `x = float32[2] {1, -2}`. Only a few values are worth reading.
std::string input_in_brief(const Input& input) {
  constexpr std::int64_t most_values = 8;
  std::string text = fmt::format("{} = {}", input.name, to_string(input.spec));
  const std::int64_t count = input.spec.shape.elements();
  if (count == 0 || count > most_values || std::holds_alternative<std::monostate>(input.source))
    return text;
  const Listed values = input.values();
  Names numbers;
  for (std::int64_t i = 0; i < count; ++i) {
    const double value = values->at(i);
    numbers.push_back(input.spec.dtype == DType::float32
                          ? fmt::format("{}", static_cast<float>(value))
                          : fmt::format("{}", value));
  }
  return text + " {" + join(numbers) + "}";
}

std::string call_in_brief(const std::string& results, const std::string& op, Names arguments,
                          const Dict& attributes) {
  if (!attributes.empty()) arguments.push_back(settings_text(attributes));
  return fmt::format("{}{}{}({})", results, results.empty() ? "" : " = ", op, join(arguments));
}

Names nodes_in_brief(const StatedModel& model) {
  return collect<std::string>(model.json.at("nodes").as_list(), [](const Value& json) {
    const Dict& node = json.as_dict();
    const auto names = [&](const char* key) {
      return node.find(key) == nullptr ? Names() : decode<Names>(node.at(key));
    };
    const Value* attributes = node.find("attrs");
    return call_in_brief(join(names("out")), node.at("op").as_string(), names("in"),
                         attributes == nullptr ? Dict() : attributes->as_dict());
  });
}

Names steps_in_brief(const Graph& graph) {
  return collect<std::string>(graph.steps(), [&](const Step& step) {
    const auto operands = collect<std::string>(
        step.operands, [&](Id id) { return id == Graph::none ? "null" : graph.name_of(id); });
    return call_in_brief(step.name, step.op, operands, step.attributes);
  });
}

/// Gives no lines for a case that is too long to take in at a glance.
LabelledLines case_in_brief(const Case& test_case) {
  constexpr std::size_t most_inputs = 8;
  constexpr std::size_t most_steps = 6;
  if (test_case.model && !test_case.has_nodes()) return {};
  const std::vector<Input>& inputs =
      test_case.model ? test_case.model->tensors : test_case.graph.inputs();
  const Names steps =
      test_case.model ? nodes_in_brief(*test_case.model) : steps_in_brief(test_case.graph);
  if (inputs.size() > most_inputs || steps.size() > most_steps) return {};
  LabelledLines lines;
  for (const Input& input : inputs) lines.emplace_back("input", input_in_brief(input));
  for (std::size_t i = 0; i < steps.size(); ++i)
    lines.emplace_back(fmt::format("{} {}", test_case.model ? "node" : "step", i + 1), steps[i]);
  return lines;
}

LabelledLines case_in_brief(const Finding& finding, const CaseContext& context) {
  try {
    if (context.test_case != nullptr) return case_in_brief(*context.test_case);
    if (finding.shrunk) return case_in_brief(case_from_json(*finding.shrunk));
  } catch (const Error&) {
    // The case in a stored report may be damaged, and the finding must be shown all the same.
  }
  return {};
}

std::string next_step(const Finding& finding) {
  if (finding.replay.empty())
    return finding.shrunk ? "save the case above as FILE.json, and run `lockstep check FILE.json`"
                          : "";
  if (finding.cause) {
    return fmt::format("run `lockstep precision {}` to find the steps to keep in float32",
                       shell_word(finding.file));
  }
  switch (finding.kind) {
    case Fault::value:
      return finding.heat_map ? "replay with --html FILE to see a map of the wrong elements"
                              : "fix the engine, and replay to confirm the fix";
    case Fault::shape:
      return "fix the shape or dtype of the engine's result, and replay to confirm the fix";
    case Fault::memory:
      return "look for a tensor or buffer that this step leaks or frees too early, and replay";
    case Fault::error:
      return "fix what the error names, and replay; an outside engine may instead declare that "
             "it does not support the step";
    case Fault::crash:
      return "replay with LOCKSTEP_LAUNCHER='valgrind -q --trace-children=yes' to see where the "
             "process dies";
    case Fault::timeout: return "replay with a larger --timeout, to tell a slow step from a hang";
    case Fault::drift:
      return "if the change is intended, repeat your command with --update-baseline";
  }
  return "";
}

std::string cut_to_width(std::string_view text) {
  constexpr std::size_t widest = 200;
  return std::string(text.substr(0, widest)) + (text.size() > widest ? " ..." : "");
}

}  // namespace

std::string step_text(std::int64_t step, const std::string& op, const std::string& node) {
  return fmt::format("step {} ({}){}", step, op,
                     node.empty() ? "" : fmt::format(" of the node \"{}\"", node));
}

std::string passes_text(const Finding& finding) {
  if (!finding.passes) return "";
  if (finding.passes->empty())
    return "only the compiled graph is wrong, and no single compiler pass is to blame";
  return "the failure goes away without the compiler pass " + join(*finding.passes, ", or ");
}

std::string headline(const Finding& finding) {
  return place_of_fault(finding) +
         (finding.paths.empty()
              ? ""
              : fmt::format(", with the {} {}", name_for_paths(finding), join(finding.paths)));
}

std::string headline(const Loss& loss) {
  return fmt::format("on {}, at {}: {}", loss.engine, step_text(loss.step, loss.op, loss.node),
                     loss.message);
}

std::string describe(const Finding& finding, Paint paint, const CaseContext& context) {
  std::string text = fmt::format("{} {}\n  {}\n", paint.bad("FAIL"), printable(finding.name),
                                 printable(place_of_fault(finding)));
  const auto line = [&](std::string_view label, const std::string& content) {
    if (!content.empty()) text += fmt::format("  {}: {}\n", label, printable(content));
  };
  line(name_of(finding.kind), finding.message);
  line("pattern", finding.pattern);
  for (const auto& [label, content] : case_in_brief(finding, context))
    line(label, cut_to_width(content));
  line(name_for_paths(finding), join(finding.paths));
  if (finding.needs) {
    line("settings", finding.needs->empty() ? "the failure needs no special setting"
                                            : "the failure needs " + settings_text(*finding.needs));
  }
  line("compiled", passes_text(finding));
  if (finding.needs_optimiser) {
    line("optimiser", fmt::format("the failure {} with the engine's graph optimiser off",
                                  *finding.needs_optimiser ? "goes away" : "remains"));
  }
  line("model", finding.onnx);
  for (const std::string_view code : lines_of(finding.snippet))
    text += fmt::format("  | {}\n", printable(cut_to_width(code)));
  if (finding.file.empty() && finding.shrunk) line("unsaved case", compact_json(*finding.shrunk));
  line("replay", finding.replay);
  line("shrink", context.shrink_command);
  line("next", next_step(finding));
  return text;
}

}  // namespace lockstep::fuzz
