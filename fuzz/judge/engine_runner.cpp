#include <algorithm>

#include "fuzz/judge/runner.h"

namespace lockstep::fuzz {
namespace {

using Reason = Refusal::Reason;

std::optional<Refusal> attempt(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const InvalidArgument& error) {
    return Refusal{Reason::invalid, error.what()};
  } catch (const LimitError& error) {
    return Refusal{Reason::limit, error.what()};
  } catch (const Unsupported& error) {
    return Refusal{Reason::unsupported, error.what()};
  } catch (const std::exception& error) {
    return Refusal{Reason::failure, error.what()};
  }
}

/// One case on one engine.
class Execution {
 public:
  Execution(std::shared_ptr<Engine> engine, const OpTable& ops)
      : engine_(std::move(engine)), ops_(ops) {}

  Trace run(const Case& program, const StepObserver& observer) {
    EngineInfo info = engine_->info();
    trace_.promises = info.promises;
    trace_.thresholds = std::move(info.thresholds);
    const std::int64_t compiled_before = engine_->compiled_programs();
    trace_.before = sample();
    trace_.steps.push_back(traced([&](StepTrace&) {
      for (const Input& input : program.inputs)
        live_.emplace(input.name, engine_->upload(input.values()));
    }));
    for (const Step& step : program.steps) {
      if (trace_.steps.back().refusal) break;
      observer(static_cast<int>(trace_.steps.size()));
      StepTrace& record =
          trace_.steps.emplace_back(traced([&](StepTrace& into) { perform(step, into); }));
      const bool retracted = record.refusal && record.refusal->reason == Reason::unsupported &&
                             step.computes() && engine_->supports(ops_.at(step.op));
      if (retracted) record.refusal->reason = Reason::failure;
    }
    // Only now, so that reading does not disturb the state under test.
    trace_.ending = traced([&](StepTrace&) {
      for (const auto& [name, tensor] : live_) trace_.tensors.emplace(name, tensor.read());
      live_.clear();
    });
    trace_.compiled_programs = engine_->compiled_programs() - compiled_before;
    return std::move(trace_);
  }

 private:
  StepTrace traced(const std::function<void(StepTrace&)>& action) {
    StepTrace record;
    engine_->reset_peak();
    record.refusal = attempt([&] { action(record); });
    record.paths = engine_->take_paths();
    record.memory = sample();
    return record;
  }

  void perform(const Step& step, StepTrace& record) {
    if (step.is_read()) {
      record.read = live_.at(step.in[0]).read();
    } else if (step.is_dispose()) {
      trace_.tensors.emplace(step.in[0], live_.at(step.in[0]).read());
      live_.erase(step.in[0]);
    } else {
      std::vector<Tensor> operands;
      operands.reserve(step.in.size());
      for (const std::string& name : step.in)
        operands.push_back(name.empty() ? Tensor() : live_.at(name));
      live_.emplace(step.out, engine_->run(ops_.at(step.op), operands, step.attributes));
    }
  }

  MemorySample sample() const {
    std::vector<const Storage*> held;
    for (const auto& [name, tensor] : live_) {
      if (tensor.storage()) held.push_back(tensor.storage().get());
    }
    std::ranges::sort(held);
    held.erase(std::ranges::unique(held).begin(), held.end());
    MemorySample now{engine_->memory()};
    for (const Storage* storage : held) now.held += {1, storage->bytes()};
    return now;
  }

  std::shared_ptr<Engine> engine_;
  const OpTable& ops_;
  std::map<std::string, Tensor> live_;
  Trace trace_;
};

class EngineRunner final : public Runner {
 public:
  EngineRunner(EngineFactory factory, const OpTable& ops)
      : factory_(std::move(factory)), ops_(ops), name_(factory_({})->info().name) {}

  const std::string& name() const override { return name_; }
  EngineInfo describe(const Dict& config) override { return factory_(config)->info(); }

  Trace run(const Case& program, const StepObserver& observer) override {
    observer(0);
    std::shared_ptr<Engine> engine;
    const auto refusal = attempt([&] { engine = factory_(program.config); });
    if (refusal) return {.steps = {{refusal}}};
    return Execution(std::move(engine), ops_).run(program, observer);
  }

 private:
  EngineFactory factory_;
  const OpTable& ops_;
  std::string name_;
};

}  // namespace

std::shared_ptr<Runner> make_engine_runner(const EngineFactory& factory, const OpTable& ops) {
  return std::make_shared<EngineRunner>(factory, ops);
}

}  // namespace lockstep::fuzz
