#pragma once

#include <lockstep/cpu.h>

#include "common/formats/json.h"
#include "common/tests/support.h"
#include "fuzz/backends/engine_backend.h"
#include "fuzz/case/case_files.h"
#include "fuzz/check/checker.h"

namespace lockstep::test {

/// `members` is the inside of a case's object, without the format's version.
inline fuzz::Case parse_case(const std::string& members) {
  return fuzz::case_from_json(parse_json(R"({"lockstep": 1, )" + members + "}"));
}

/// Gets each call, with operands on a sound engine, and that engine's result; gives the result.
using Tampering = std::function<Tensor(const Call&, const Tensor&)>;

/// The CPU engine, with something done to what it computes.
class TamperedEngine final : public Engine {
 public:
  explicit TamperedEngine(Tampering tampering, Promises promises = {})
      : tampering_(std::move(tampering)), promises_(std::move(promises)) {}

  EngineInfo info() const override {
    return {.name = "tampered", .device = "a test", .promises = promises_};
  }
  bool supports(const Op& op) const override { return sound_->supports(op); }

 private:
  Tensor store(const HostTensor& values) override { return outer(sound_->upload(values)); }
  Pool& pool() override { return pool_of(*sound_); }
  PathCounts take_path_counts() override { return sound_->take_paths(); }
  Tensor compute(const Call& call) override {
    std::vector<Tensor> operands;
    for (const Tensor& operand : call.operands)
      operands.push_back(operand.has_value() ? inner(operand) : operand);
    return outer(tampering_({call.op, operands, call.any_options, call.result},
                            sound_->run(call.op, operands, call.any_options)));
  }
  HostTensor download(const Tensor& tensor) override { return inner(tensor).read(); }
  MemoryStats physical_memory() const override { return sound_->memory(); }

  Tensor inner(const Tensor& tensor) { return {sound_, tensor.spec(), tensor.storage()}; }
  Tensor outer(const Tensor& tensor) {
    return {shared_from_this(), tensor.spec(), tensor.storage()};
  }

  std::shared_ptr<Engine> sound_ = make_cpu_engine();
  Tampering tampering_;
  Promises promises_;
};

inline std::shared_ptr<fuzz::Backend> cpu_backend() {
  return fuzz::make_engine_backend([](const Dict&) { return make_cpu_engine(); });
}

/// The sound CPU engine, and beside it one that is tampered with.
inline fuzz::Backends backends_with(const Tampering& tampering, const Promises& promises = {}) {
  return {cpu_backend(), fuzz::make_engine_backend([=](const Dict&) {
            return std::make_shared<TamperedEngine>(tampering, promises);
          })};
}

/// Shows only the inputs and the last result, as an engine that takes whole graphs would.
class LastValueBackend final : public fuzz::Backend {
 public:
  explicit LastValueBackend(std::shared_ptr<Backend> inner) : inner_(std::move(inner)) {}

  const std::string& name() const override { return inner_->name(); }
  EngineInfo describe(const Dict& settings) override { return inner_->describe(settings); }
  fuzz::Trace run(const fuzz::Case& test_case, const StepObserver& observer) override {
    fuzz::Trace trace = inner_->run(test_case, observer);
    const auto& steps = test_case.graph.steps();
    for (std::size_t i = 0; i + 1 < steps.size(); ++i) trace.values[steps[i].result] = nullptr;
    return trace;
  }

 private:
  std::shared_ptr<Backend> inner_;
};

/// Lets `change` edit each result of one op.
inline Tampering editing(const std::string& op, const std::function<void(HostTensor&)>& change) {
  return [=](const Call& call, const Tensor& result) {
    if (call.op.name != op) return result;
    HostTensor values = result.read();
    if (values.elements() == 0) return result;
    change(values);
    return result.engine().upload(values);
  };
}

}  // namespace lockstep::test
