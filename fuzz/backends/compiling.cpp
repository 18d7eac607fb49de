#include "fuzz/backends/compiling.h"

#include "common/base/text.h"
#include "fuzz/backends/tracing.h"

namespace lockstep::fuzz {
namespace {

NamedTensors inputs_of(const Graph& graph, Engine& engine, bool as_zeros) {
  NamedTensors given;
  for (const Input& input : graph.inputs()) {
    if (!input.is_constant)
      given[input.name] = engine.upload(as_zeros ? HostTensor(input.spec) : *input.values());
  }
  return given;
}

void call_compiled(const Graph& graph, Engine& engine, const CompileOptions& options,
                   const std::function<void()>& beat, Trace& trace) {
  const Compiled compiled = compile(graph, engine, options);
  trace.exposable = compiled.held();
  for (const auto& [pass, count] : compiled.passes())
    trace.steps.back().paths[std::string(pass_prefix) + pass] = count;
  const auto call = [&](bool on_zeros) {
    beat();
    return compiled(inputs_of(graph, engine, on_zeros));
  };
  call(true);
  const NamedTensors results = call(false);
  const Usage before = engine.memory().live;
  call(true);
  if (const Usage left = engine.memory().live - before; left != Usage())
    throw Error(fmt::format("a warm call left {} allocations of {} bytes", left.count, left.bytes));
  for (const Id result : graph.results())
    trace.values[result] = std::make_shared<HostTensor>(results.at(graph.name_of(result)).read());
}

}  // namespace

std::vector<std::string> pass_paths() {
  return collect<std::string>(describe_fields<CompileOptions>(), [](const FieldInfo& pass) {
    return std::string(pass_prefix).append(pass.name);
  });
}

void trace_compiled(const Graph& graph, Engine& engine, const CompileOptions& options,
                    const StepObserver& observer, Trace& trace) {
  trace.is_compiled = true;
  trace.values.resize(graph.value_count());
  trace.steps.resize(graph.steps().size() + 1);
  const auto beat = [&] { observer(static_cast<int>(graph.steps().size())); };
  beat();
  StepTrace& last = trace.steps.back();
  last.refusal = attempt(graph, [&] { call_compiled(graph, engine, options, beat, trace); });
  last.paths.merge(engine.take_paths());
  trace.ending.memory = {engine.memory()};
  // Another layout may need more texels, and it is no longer known for which step.
  for (Id value = 0; last.refusal && value < graph.value_count(); ++value) {
    if (last.refusal->reason == Refusal::Reason::limit &&
        graph.spec_of(value).shape.elements() > trace.promises.elements)
      last.refusal->reason = Refusal::Reason::unsupported;
  }
}

}  // namespace lockstep::fuzz
