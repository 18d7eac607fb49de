#include <lockstep/recorder.h>

#include "common/text.h"
#include "fuzz/case/analysis.h"
#include "fuzz/case/case_files.h"

namespace lockstep {

struct Recorder::Recording {
  std::string name_of(const Tensor& tensor) {
    if (!tensor.has_value()) return "";
    if (const auto known = names.find(tensor.id()); known != names.end()) return known->second;
    const std::string name = "x" + std::to_string(program.inputs.size());
    program.inputs.push_back({name, tensor.spec(), tensor.read()});
    return names[tensor.id()] = name;
  }

  fuzz::Case program;
  /// Of the live tensors, by id.
  std::map<std::uint64_t, std::string> names;
};

Recorder::Recorder(std::shared_ptr<Engine> engine)
    : EngineObserver(std::move(engine)), recording_(std::make_unique<Recording>()) {
  recording_->program.config = this->engine().info().settings;
}

Recorder::~Recorder() = default;

void Recorder::ran(const Call& call, const Tensor& result) {
  if (call.op.kernel.has_value()) return;
  std::vector<fuzz::Step>& steps = recording_->program.steps;
  fuzz::Step step{
      call.op.name, {}, call.op.print(call.any_options), "t" + std::to_string(steps.size() + 1)};
  for (const Tensor& operand : call.operands) step.in.push_back(recording_->name_of(operand));
  while (step.in.back().empty()) step.in.pop_back();
  recording_->names[result.id()] = step.out;
  steps.push_back(std::move(step));
}

void Recorder::reading(const Tensor& tensor) {
  if (const auto known = recording_->names.find(tensor.id()); known != recording_->names.end())
    recording_->program.steps.push_back({"read", {known->second}});
}

void Recorder::released(std::uint64_t id) noexcept {
  if (const auto known = recording_->names.extract(id))
    recording_->program.steps.push_back({"dispose", {known.mapped()}});
}

void Recorder::save(const std::string& path) const {
  check_thread();
  require(!recording_->program.steps.empty(), "no op has been recorded");
  within("the recording",
         [&] { const fuzz::Analysis within_limits(recording_->program, builtin_ops()); });
  fuzz::save_cases(path, {recording_->program});
}

}  // namespace lockstep
