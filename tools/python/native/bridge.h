#pragma once

// What the parts of lockstep._native share.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <lockstep/graph.h>

#include "common/base/collect.h"
#include "common/formats/json.h"

namespace lockstep::python {

namespace py = pybind11;

using Host = std::shared_ptr<HostTensor>;
using Hosts = std::vector<Host>;
using Unlocked = py::call_guard<py::gil_scoped_release>;

inline Dict dict_from(const std::string& json) { return parse_json(json).as_dict(); }

inline Hosts hosts_of(const std::vector<Graph::Listed>& tensors) {
  return collect<Host>(tensors,
                       [](const auto& x) { return std::const_pointer_cast<HostTensor>(x); });
}

/// Carries Ctrl-C past the checker, which takes whatever a function throws for a finding.
class Interpreter {
 public:
  auto calling(auto action) {
    const py::gil_scoped_acquire locked;
    try {
      if (!escaping_) return action();
    } catch (const py::error_already_set&) {
      escaping_ = std::current_exception();
    }
    throw Error("interrupted");
  }

  void poll() {
    const py::gil_scoped_acquire locked;
    if (escaping_) std::rethrow_exception(escaping_);
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }

  /// Does the work without the GIL, and throws whatever has escaped from a call.
  auto run(auto work) {
    try {
      const py::gil_scoped_release unlocked;
      return work();
    } catch (const Error&) {
      poll();
      throw;
    }
  }

 private:
  std::exception_ptr escaping_;
};

void add_fused_checks(py::module_& module);

}  // namespace lockstep::python
