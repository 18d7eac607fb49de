// The checks of a kernel against a reference function. `subject` is a `lockstep.fused.Subject`.

#include <lockstep/lockstep.h>

#include "fuzz/fused/checks.h"
#include "fuzz/generate/values.h"
#include "tools/python/native/bridge.h"

namespace lockstep::python {
namespace {

using fuzz::Listed;
using fuzz::TypedTensor;
using TypedHosts = std::vector<std::pair<Host, std::string>>;

std::vector<Listed> listed(const Hosts& hosts) { return {hosts.begin(), hosts.end()}; }

std::vector<TypedTensor> typed(const TypedHosts& hosts) {
  return collect<TypedTensor>(hosts, [](const auto& each) {
    return TypedTensor{each.first, fuzz::element_type_named(each.second)};
  });
}

/// From a `lockstep.tracing.Trace`.
fuzz::TracedCall traced_call(const py::object& trace, const std::vector<Listed>& operands) {
  fuzz::TracedCall call{decode<std::vector<fuzz::TracedValue>>(
                            parse_json(py::cast<std::string>(trace.attr("values")))),
                        operands.size(), py::cast<Dims>(trace.attr("results")),
                        typed(py::cast<TypedHosts>(trace.attr("own_results"))),
                        py::cast<bool>(trace.attr("depends_on_values"))};
  for (std::size_t i = 0; i < operands.size(); ++i) call.values.at(i).values = operands[i];
  for (const auto& [position, host] :
       py::cast<std::map<std::size_t, Host>>(trace.attr("constants")))
    call.values.at(position).values = host;
  return call;
}

/// Its `call` gives the results, or the text of an error.
fuzz::FusedFunction function_for(const py::object& subject, Interpreter& interpreter) {
  return {
      decode<fuzz::KernelPromises>(parse_json(py::cast<std::string>(subject.attr("promises")))),
      [&](const std::vector<Listed>& operands) {
        return interpreter.calling([&] {
          const py::object trace = subject.attr("trace")(hosts_of(operands));
          return trace.is_none() ? std::nullopt : std::optional(traced_call(trace, operands));
        });
      },
      [&](const std::vector<Listed>& operands, const Dict& settings) {
        return interpreter.calling([&] {
          const py::object got = subject.attr("call")(hosts_of(operands), compact_json(settings));
          if (py::isinstance<py::str>(got)) throw Error(got.cast<std::string>());
          return typed(got.cast<TypedHosts>());
        });
      },
      [&](const std::vector<Listed>& operands, const Dict& settings) {
        return interpreter.calling([&] {
          return listed(
              py::cast<Hosts>(subject.attr("as_held")(hosts_of(operands), compact_json(settings))));
        });
      },
      [&] { interpreter.poll(); },
      cpu_engine_factory()};
}

fuzz::CallSpace space_from(const std::string& json, const Hosts& examples) {
  auto space = decode<fuzz::CallSpace>(parse_json(json));
  space.examples = listed(examples);
  return space;
}

}  // namespace

void add_fused_checks(py::module_& module) {
  py::register_exception<fuzz::TracingError>(module, "TracingError", module.attr("Error"));
  module.def("held_as", [](const std::string& type, const Host& values) {
    return hosts_of({fuzz::held_as(fuzz::element_type_named(type), values)})[0];
  });
  module.def("check_fused_results", [](const py::object& subject, const Hosts& operands,
                                       const TypedHosts& results, double most_work) {
    Interpreter interpreter;
    const fuzz::FusedFunction function = function_for(subject, interpreter);
    return interpreter.run([&] {
      return fuzz::check_fused_results(function, listed(operands), typed(results), most_work);
    });
  });
  module.def("check_fused_kernel", [](const py::object& subject, const std::string& space,
                                      const Hosts& examples, double most_work) {
    Interpreter interpreter;
    const fuzz::FusedFunction function = function_for(subject, interpreter);
    return interpreter.run(
        [&] { return fuzz::check_fused_kernel(function, space_from(space, examples), most_work); });
  });
  module.def(
      "fuzz_fused_kernel",
      [](const py::object& subject, const std::string& json, const Hosts& examples,
         double most_work, const std::string& campaign,
         const std::optional<std::pair<Hosts, std::string>>& kept, const py::function& takes) {
        Interpreter interpreter;
        const fuzz::FusedFunction function = function_for(subject, interpreter);
        fuzz::CallSpace space = space_from(json, examples);
        space.takes = [&](const std::vector<Shape>& shapes) {
          return interpreter.calling(
              [&] { return py::cast<bool>(takes(collect<Dims>(shapes, &Shape::dims))); });
        };
        std::optional<fuzz::FunctionCall> first;
        if (kept) first = {listed(kept->first), {}, dict_from(kept->second)};
        return interpreter.run([&] {
          return fuzz::fuzz_fused_kernel(
              function, space, decode<fuzz::OpCampaign>(parse_json(campaign)), first, most_work);
        });
      });
}

}  // namespace lockstep::python
