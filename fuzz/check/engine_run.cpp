#include "fuzz/check/engine_run.h"

#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

using Reason = Refusal::Reason;

/// What is wrong with an engine's memory, or "". Every engine is held to `implied`, and so to the
/// others.
std::string memory_fault(const MemorySample& before, const MemorySample& now, const Usage& implied,
                         const MemoryPromises& counts) {
  const Usage tensors = now.stats.tensors - before.stats.tensors;
  const Usage live = now.stats.live - before.stats.live;
  if (counts.itemised && tensors != implied)
    return fmt::format("{} tensors of {} bytes are live, but the program implies {} of {} bytes",
                       tensors.count, tensors.bytes, implied.count, implied.bytes);
  if (counts.tensors && tensors.count != implied.count)
    return fmt::format("{} tensors are live, but the program implies {}", tensors.count,
                       implied.count);
  // Without views, a result may hold a source of any size, so only the end can be told.
  if (counts.bytes && (counts.views || implied.count == 0) && tensors.bytes != implied.bytes)
    return fmt::format("{} bytes are live, but the program implies {}", tensors.bytes,
                       implied.bytes);
  // Handles count themselves, so only this can show a temporary that was kept.
  if (counts.itemised && live != now.held)
    return fmt::format(
        "{} allocations of {} bytes are live, but the live tensors hold {} of {} bytes", live.count,
        live.bytes, now.held.count, now.held.bytes);
  if (counts.allocations && live.count > implied.count)
    return fmt::format("{} allocations are live, for only {} tensors", live.count, implied.count);
  if (now.stats.driver_objects != before.stats.driver_objects)
    return fmt::format("driver objects that hold no tensor went from {} to {}",
                       before.stats.driver_objects, now.stats.driver_objects);
  return "";
}

}  // namespace

EngineRun::EngineRun(Backend& on, const Case& of, Trace traced, const RunContext& context)
    : RunContext(context),
      backend(on),
      test_case(of),
      counts(tally.engines[on.name()]),
      trace(std::move(traced)),
      ranges(of.graph, trace.values, trace.promises, trace.rewriting, *rules.entries) {}

void EngineRun::blame(int number, std::optional<Finding> finding, const std::string& context) {
  if (!finding) return;
  // Each step is checked on the operands that it had, so a wrong one does not make the next wrong.
  const bool goes_on = test_case.is_network && finding->kind == Fault::value && number > 0;
  active &= goes_on;
  const Label label = test_case.label_of(number);
  if (std::ranges::any_of(verdict.findings, [&](const Finding& earlier) {
        return earlier.engine == backend.name() && (!goes_on || earlier.step == label.number);
      }))
    return;
  std::tie(finding->engine, finding->step, finding->op, finding->node) =
      std::tie(backend.name(), label.number, label.op, label.node);
  finding->message.insert(0, context);
  // All that ran, since a later step may be the cause, and then the printing of one result.
  for (const StepTrace& step : trace.steps) finding->snippet += step.code;
  if (number < std::ssize(trace.steps)) {
    finding->snippet += trace.steps[number].code_to_print;
    PathCounts taken = trace.steps[trace.is_compiled ? trace.steps.size() - 1 : number].paths;
    for (const std::int64_t step : finding->region) add_counts(taken, trace.steps[step].paths);
    for (const auto& [path, count] : taken) finding->paths.push_back(path);
  }
  if (trace.is_compiled) finding->passes.emplace();
  if (test_case.labels) name_nodes(*finding, number);
  verdict.add({.findings = {std::move(*finding)}});
}

bool EngineRun::has_failed(int number) const {
  return !active || std::ranges::any_of(verdict.findings, [&](const Finding& finding) {
    return finding.engine == backend.name() && finding.step == test_case.label_of(number).number;
  });
}

void EngineRun::name_nodes(Finding& finding, int number) const {
  Names ops;
  Names hidden;
  std::string unshown;
  for (const std::int64_t step :
       finding.region.empty() ? Region{number} : std::exchange(finding.region, {})) {
    if (step != number) {
      const Step& inner = test_case.graph.steps()[step - 1];
      const auto& source = inner.source;
      if (std::ranges::count(trace.exposable, inner.result) > 0) {
        hidden.push_back(quote(inner.name));
      } else if (source && source->is_result && is_storage_type(source->type)) {
        unshown = name_of(source->type);
      } else {
        // Any other value that cannot be exposed is constant, or lies within a node.
        continue;
      }
    }
    const Label label = test_case.label_of(step);
    if (std::ranges::count(finding.nodes, label.node) > 0) continue;
    finding.nodes.push_back(label.node);
    ops.push_back(label.op);
  }
  finding.op = join(ops, "+");
  if (!hidden.empty())
    finding.message += "; exposing " + join(hidden, " and ") + " hides the fault";
  if (!unshown.empty())
    finding.message +=
        fmt::format("; the {} values between these nodes cannot be exposed", unshown);
}

void EngineRun::blame(int number, const Refusal& refusal, const std::string& context) {
  const Fault kind = refusal.reason == Reason::crash         ? Fault::crash
                     : refusal.reason == Reason::wrong_value ? Fault::value
                     : refusal.reason == Reason::malformed   ? Fault::shape
                                                             : Fault::error;
  blame(number, Finding{kind, refusal.message}, context);
}

Region EngineRun::with_whole_nodes(const Region& region) const {
  if (!trace.rewriting) return region;
  const std::vector<Step>& steps = test_case.graph.steps();
  std::set<std::string> nodes;
  for (const std::int64_t number : region) nodes.insert(steps[number - 1].source.value().node);
  std::set<std::int64_t> whole(region.begin(), region.end());
  for (auto number = whole.end(); number != whole.begin();) {
    for (const Id operand : steps[*--number - 1].operands) {
      const int maker = operand == Graph::none ? 0 : test_case.graph.maker_of(operand);
      if (maker > 0 &&
          (!ranges.sees(operand) || nodes.contains(steps[maker - 1].source.value().node)))
        whole.insert(maker);
    }
  }
  return {whole.begin(), whole.end()};
}

Case EngineRun::part_with(const Region& region, const std::vector<Id>& replaced,
                          const std::vector<Listed>& values) const {
  const Graph& graph = test_case.graph;
  return test_case.part(region, [&](Id value) {
    const auto given = std::ranges::find(graph.inputs(), value, &Input::id);
    Input input =
        given != graph.inputs().end() ? *given : Input{"", graph.spec_of(value), seen(value)};
    if (const auto place = std::ranges::find(replaced, value); place != replaced.end())
      input.source = values[place - replaced.begin()];
    return input;
  });
}

std::optional<Trace> EngineRun::run_part(Case part, int number, const std::string& context) {
  std::tie(part.model, part.labels) = std::tie(test_case.model, test_case.labels);
  Trace alone = backend.run(part, [&](int) { observer(&backend, number); });
  observer(nullptr, number);
  counts.compiled_programs += alone.compiled_programs;
  const std::optional<Refusal>& refusal = alone.any_refusal();
  if (!refusal) return alone;
  if (refusal->reason != Reason::unsupported) blame(number, *refusal, context);
  return std::nullopt;
}

void EngineRun::check_readability() {
  if (!trace.ending.refusal) return;
  const int number = static_cast<int>(trace.steps.size()) - 1;
  const std::optional<Refusal>& last = trace.refusal();
  if (last && (last->reason == Reason::failure || last->reason == Reason::crash))
    blame(number, *last);
  blame(number, *trace.ending.refusal, "reading the results: ");
}

std::int64_t EngineRun::largest_tensor(int number) const {
  const Graph& graph = test_case.graph;
  std::int64_t largest = 0;
  const auto consider = [&](Id id) {
    if (id != Graph::none) largest = std::max(largest, graph.spec_of(id).shape.elements());
  };
  if (number == 0) {
    std::ranges::for_each(graph.inputs(), consider, &Input::id);
  } else {
    std::ranges::for_each(graph.steps()[number - 1].operands, consider);
    consider(graph.steps()[number - 1].result);
  }
  return largest;
}

void EngineRun::check_refusal(int number, const Usage& implied) {
  const std::optional<Refusal>& refusal = trace.steps.at(number).refusal;
  const bool invalid = number > 0 && number == test_case.graph.invalid_step();
  if (!refusal) {
    if (invalid)
      blame(number,
            Finding{Fault::error, "accepted an invalid step: " + test_case.graph.broken_rule()});
    return;
  }
  if (refusal->reason == Reason::unsupported ||
      (refusal->reason == Reason::limit && largest_tensor(number) > trace.promises.elements)) {
    verdict.add({.reason = backend.name() + ": " + refusal->message});
  } else if (refusal->reason != Reason::invalid || !invalid || !test_case.expect.error) {
    blame(number, *refusal);
  }
  if (number > 0 && trace.promises.memory.after_refusals) check_memory(number, implied);
  active = false;
}

void EngineRun::check_memory(int number, const Usage& implied) {
  if (!trace.is_compiled) check_sample(number, trace.steps[number].memory, implied, "");
}

void EngineRun::check_sample(int number, const MemorySample& now, const Usage& implied,
                             const char* context) {
  const MemoryPromises& counted = trace.promises.memory;
  if (!counted.tensors && !counted.bytes && !counted.allocations) return;
  if (trace.ending.refusal && !counted.after_refusals) return;
  ++counts.memory_checks;
  counts.peak_bytes = std::max(counts.peak_bytes, now.stats.peak_bytes);
  if (const std::string fault = memory_fault(trace.before, now, implied, counted); !fault.empty())
    blame(number, Finding{Fault::memory, fault}, context);
}

void EngineRun::check_ending() {
  const Expectations& expect = test_case.expect;
  const MemoryPromises& counted = trace.promises.memory;
  const int invalid_step = test_case.graph.invalid_step();
  const int number =
      invalid_step != 0 ? invalid_step : static_cast<int>(test_case.graph.steps().size());
  if (trace.refusal() && !counted.after_refusals) return;
  check_sample(number, trace.ending.memory, {}, "after every tensor was read and released: ");
  const bool cut_short = trace.refusal() && std::ssize(trace.steps) != invalid_step + 1;
  if (cut_short || trace.steps.front().refusal) return;
  if (expect.error && invalid_step == 0)
    blame(number, Finding{Fault::error, "the case expects an error, but every step was accepted"});

  const Usage change =
      trace.steps.back().memory.stats.tensors - trace.steps.front().memory.stats.tensors;
  const Usage wanted{
      counted.tensors ? expect.tensors.value_or(change.count) : change.count,
      counted.bytes && counted.views ? expect.bytes.value_or(change.bytes) : change.bytes};
  if (change != wanted) {
    blame(number,
          Finding{Fault::memory,
                  fmt::format(
                      "the steps left {} tensors of {} bytes, but the case expects {} of {} bytes",
                      change.count, change.bytes, wanted.count, wanted.bytes)});
  }

  if (!expect.paths.contains(backend.name())) return;
  for (const std::string& path : expect.paths.at(backend.name())) {
    const auto took = [&](const StepTrace& step) { return step.paths.contains(path); };
    if (std::ranges::none_of(trace.steps, took))
      blame(number, Finding{Fault::error, "no step took the expected path " + quote(path)});
  }
}

}  // namespace lockstep::fuzz
