// lockstep._native. It takes dense arrays and JSON; the package around it does the rest.

#include <lockstep/lockstep.h>
#include <lockstep/model.h>

#include "common/base/codecs.h"
#include "common/base/text.h"
#include "fuzz/library/function.h"
#include "fuzz/record/record.h"
#include "tools/python/native/bridge.h"

namespace lockstep::python {
namespace {

Host host_from(const py::buffer& dense, const std::string& dtype) {
  const py::buffer_info given = dense.request();
  auto host = std::make_shared<HostTensor>(
      TensorSpec{Dims(given.shape.begin(), given.shape.end()), decode<DType>(dtype)});
  require(given.size * given.itemsize == host->spec().bytes(), "the buffer is not of {}", dtype);
  std::copy_n(static_cast<const std::byte*>(given.ptr), host->spec().bytes(), host->bytes().data());
  return host;
}

fuzz::FunctionCall call_from(const Hosts& operands, const std::string& attributes) {
  return {{operands.begin(), operands.end()}, dict_from(attributes)};
}

/// `call` gives a Host, or the text of an error. `takes` and `as_held` may be None.
template <class Work>
fuzz::FunctionVerdict with_function(const std::string& declaration, const py::function& call,
                                    const py::object& takes, const py::object& as_held, Work work) {
  Interpreter interpreter;
  const fuzz::Function function{
      fuzz::Declaration(parse_json(declaration)),
      [&](const fuzz::FunctionCall& given) {
        return interpreter.calling([&] {
          const py::object result = call(hosts_of(given.operands), compact_json(given.attributes),
                                         compact_json(given.settings));
          if (py::isinstance<py::str>(result)) throw Error(result.cast<std::string>());
          return result.cast<HostTensor>();
        });
      },
      [&](const OperandSpecs& operands) {
        const std::vector<std::optional<Dims>> shapes = collect<std::optional<Dims>>(
            operands,
            [](const auto& x) { return x ? std::optional(x->shape.dims()) : std::nullopt; });
        return takes.is_none() ||
               interpreter.calling([&] { return py::cast<bool>(takes(shapes)); });
      },
      [&](std::vector<fuzz::Listed> operands) {
        if (as_held.is_none()) return operands;
        const Hosts held =
            interpreter.calling([&] { return py::cast<Hosts>(as_held(hosts_of(operands))); });
        return std::vector<fuzz::Listed>(held.begin(), held.end());
      },
      [&] { interpreter.poll(); },
      cpu_engine_factory()};
  return interpreter.run([&] { return work(function); });
}

/// DLPack's DLTensor.
struct DlTensor {
  void* data;
  std::array<std::int32_t, 2> device;
  std::int32_t rank;
  std::uint8_t type_code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;
  std::uint64_t byte_offset;
};

DlTensor& tensor_in(const py::capsule& capsule) {
  auto* tensor = static_cast<DlTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (tensor == nullptr) throw py::error_already_set();
  return *tensor;
}

/// The address, the bytes of an element, the shape, and the strides in elements unless it is dense.
py::tuple locate(const py::capsule& capsule) {
  const DlTensor& x = tensor_in(capsule);
  const auto list = [&](const std::int64_t* first) { return std::vector(first, first + x.rank); };
  return py::make_tuple(reinterpret_cast<std::uintptr_t>(x.data) + x.byte_offset, x.bits / 8,
                        list(x.shape),
                        x.strides == nullptr ? std::nullopt : std::optional(list(x.strides)));
}

/// NumPy has no bfloat16, so it gets such a DLPack tensor as 16-bit integers.
bool relabel_bfloat16(const py::capsule& capsule) {
  constexpr std::uint8_t unsigned_code = 1;
  constexpr std::uint8_t bfloat_code = 4;
  DlTensor& tensor = tensor_in(capsule);
  if (tensor.type_code != bfloat_code) return false;
  tensor.type_code = unsigned_code;
  return true;
}

std::string op_table() {
  Dict table;
  for (const Op& op : builtin_ops().all()) {
    const auto count_of = [&](Parameter::Count count) {
      return std::ranges::count(op.parameters, count, &Parameter::count);
    };
    table.set(op.name, Dict{{"signature", op.signature()},
                            {"summary", op.summary},
                            {"dtypes", encode(op.dtypes)},
                            {"attributes", collect<Value>(op.attributes, &FieldInfo::name)},
                            {"required", count_of(Parameter::Count::many) > 0
                                             ? Value()
                                             : count_of(Parameter::Count::one)}});
  }
  return compact_json(table);
}

template <class Options>
Options options_from(const std::string& json) {
  const Dict settings = dict_from(json);
  settings.check_keys("setting", field_names(describe_fields<Options>()));
  return parse_fields<Options>(settings);
}

void add_errors(py::module_& module) {
  // Those that are registered later are tried first.
  const py::handle base = py::register_exception<Error>(module, "Error");
  const auto also = [&](PyObject* builtin) { return py::make_tuple(base, py::handle(builtin)); };
  py::register_exception<InvalidArgument>(module, "InvalidArgument", also(PyExc_ValueError));
  py::register_exception<FileError>(module, "FileError", also(PyExc_OSError));
  py::register_exception<LimitError>(module, "LimitError", base);
  py::register_exception<Unsupported>(module, "Unsupported", base);
  py::register_exception<DeviceError>(module, "DeviceError", base);
  py::register_exception<ThreadError>(module, "ThreadError", base);
}

void add_library(py::module_& module) {
  py::class_<HostTensor, Host>(module, "Host", py::buffer_protocol())
      .def(py::init(&host_from))
      .def_property_readonly("shape", [](const HostTensor& x) { return x.shape().dims(); })
      .def_property_readonly("dtype", [](const HostTensor& x) { return name_of(x.dtype()); })
      .def_buffer([](HostTensor& x) {
        return py::buffer_info(reinterpret_cast<std::uint8_t*>(x.bytes().data()), x.spec().bytes());
      });
  py::class_<Tensor>(module, "Tensor")
      .def_property_readonly("shape", [](const Tensor& x) { return x.shape().dims(); })
      .def_property_readonly("dtype", [](const Tensor& x) { return name_of(x.dtype()); })
      .def("read", &Tensor::read, Unlocked());
  py::class_<Engine, std::shared_ptr<Engine>>(module, "Engine")
      .def_property_readonly("device", [](const Engine& engine) { return engine.info().device; })
      .def("upload", &Engine::upload, Unlocked())
      .def("upload_exactly", &Engine::upload_exactly, Unlocked())
      .def("wait", &Engine::wait, Unlocked())
      .def("release_thread", &Engine::release_thread)
      .def(
          "run",
          [](Engine& engine, const std::string& name,
             const std::vector<std::optional<Tensor>>& given, const std::string& attributes) {
            return engine.run(
                builtin_ops().at(name),
                collect<Tensor>(given, [](const auto& x) { return x.value_or(Tensor()); }),
                dict_from(attributes));
          },
          Unlocked());
  py::class_<Model>(module, "Model")
      .def(py::init<std::string>(), Unlocked())
      .def_property_readonly(
          "inputs",
          [](const Model& model) { return collect<std::string>(model.inputs(), &Port::name); })
      .def_property_readonly(
          "outputs",
          [](const Model& model) { return collect<std::string>(model.outputs(), &Port::name); })
      .def_property_readonly("input_types",
                             [](const Model& model) {
                               std::map<std::string, std::string> types;
                               for (const Port& port : model.all_inputs())
                                 types[port.name] = name_of(port.type);
                               return types;
                             })
      .def("run", py::overload_cast<const NamedTensors&>(&Model::operator()), Unlocked());
  module.def("cpu_engine", [](const std::string& settings) {
    return make_cpu_engine(options_from<CpuOptions>(settings));
  });
  module.def(
      "gl_engine",
      [](const std::string& device, const std::string& settings) {
        return make_gl_engine(open_gl_device({device}), options_from<GlOptions>(settings));
      },
      Unlocked());
  module.def("op_table", op_table);
  module.def("check_op_name", [](const std::string& name) { builtin_ops().at(name); });
  module.def("locate", locate);
  module.def("relabel_bfloat16", relabel_bfloat16);
}

void add_checker(py::module_& module) {
  using fuzz::FunctionVerdict;
  py::class_<FunctionVerdict>(module, "Verdict")
      .def_readonly("fault", &FunctionVerdict::fault)
      .def_readonly("sensitivity", &FunctionVerdict::sensitivity)
      .def_readonly("judged_share", &FunctionVerdict::judged_share)
      .def_readonly("unproven", &FunctionVerdict::unproven)
      .def_readonly("calls", &FunctionVerdict::calls)
      .def_readonly("cases", &FunctionVerdict::cases)
      .def_readonly("proved", &FunctionVerdict::proved)
      .def_property_readonly("case",
                             [](const FunctionVerdict& v) { return compact_json(v.failing_case); })
      .def_property_readonly(
          "operands", [](const FunctionVerdict& v) { return hosts_of(v.failing_call.operands); })
      .def_property_readonly(
          "settings",
          [](const FunctionVerdict& v) { return compact_json(v.failing_call.settings); })
      .def_property_readonly("attributes", [](const FunctionVerdict& v) {
        return compact_json(v.failing_call.attributes);
      });

  module.def(
      "check_result",
      [](const std::string& declaration, const Hosts& operands, const std::string& attributes,
         const HostTensor& result) {
        return fuzz::check_result({.declared = fuzz::Declaration(parse_json(declaration)),
                                   .poll = [] { Interpreter().poll(); },
                                   .simulator = cpu_engine_factory()},
                                  call_from(operands, attributes), result);
      },
      Unlocked());
  module.def(
      "check_overflows",
      [](const std::string& declaration, const Hosts& operands, const std::string& attributes,
         const std::map<std::int64_t, double>& elements) {
        const fuzz::Declaration declared(parse_json(declaration));
        return fuzz::check_overflows(builtin_ops().at(declared.ops.begin()->first),
                                     call_from(operands, attributes), elements,
                                     declared.info.promises);
      },
      Unlocked());
  module.def("check_function",
             [](const std::string& declaration, const py::function& call,
                const py::function& as_held, const Hosts& operands, const std::string& attributes) {
               return with_function(
                   declaration, call, py::none(), as_held, [&](const fuzz::Function& function) {
                     return fuzz::check_function(function, call_from(operands, attributes));
                   });
             });
  module.def("fuzz_function", [](const std::string& declaration, const py::function& call,
                                 const py::object& takes, const std::string& campaign) {
    return with_function(declaration, call, takes, py::none(), [&](const fuzz::Function& function) {
      return fuzz::fuzz_function(function, decode<fuzz::OpCampaign>(parse_json(campaign)));
    });
  });
}

}  // namespace
}  // namespace lockstep::python

PYBIND11_MODULE(_native, module) {
  module.attr("version") = lockstep::fuzz::lockstep_version();
  lockstep::python::add_errors(module);
  lockstep::python::add_library(module);
  lockstep::python::add_checker(module);
  lockstep::python::add_fused_checks(module);
}
