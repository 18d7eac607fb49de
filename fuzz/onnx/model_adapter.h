#pragma once

#include "fuzz/backends/adapter/adapter.h"
#include "fuzz/onnx/model.h"

namespace lockstep::fuzz {

/// The backend for an adapter of protocol 2, whose engine takes whole ONNX models.
class ModelAdapter final : public AdapterBackend {
 public:
  struct Reply {
    std::optional<Refusal> refusal;
    /// In the order in which they were asked for. They end before the first that is malformed.
    std::vector<Listed> outputs;
    /// Of each run, if it was repeated. The first includes loading the model.
    std::vector<double> milliseconds;
  };

  using AdapterBackend::AdapterBackend;

  std::optional<Case> interpret(const Case& test_case, std::size_t number) override;
  Trace run(const Case& test_case, const StepObserver& observer) override;
  void explain(Finding& finding, const Case& test_case, const Recurs& recurs) override;
  const ModelSupport* model_support() const override { return &declared().models.value(); }

  /// Runs the case's model as it is, again and again for so many seconds. Other `bytes` take the
  /// place of the model's own, if they are given.
  Reply run_model(const Case& test_case, double seconds = 0, const std::string& bytes = "");

  /// What the engine gives for the results of the nodes whose ops we lack. Throws InvalidArgument
  /// if it refuses the model.
  ByName<Constant> unknown_results(const std::string& path, const ModelParts& parts);

 private:
  /// The bytes of a model, if it is not given by its path, and the members of its request.
  struct SentModel {
    std::string bytes;
    Dict members;
  };

  const OnnxModel& model_of(const Case& test_case);
  /// Why the engine is not to be given the model, or "".
  std::string objection(const Case& test_case);
  /// The members that every request has. `parts` has the inputs to send.
  Dict request_for(const Case& test_case, const ModelParts& parts, const Names& outputs);
  /// The model with these outputs. Throws Refused if that is too large to send.
  SentModel whole_model(const Names& outputs) const;
  /// Only what the part's last step needs, with the part's inputs in the place of the model's
  /// values.
  ModelParts cut_for(const Case& part);
  Reply send(const Case& test_case, const ModelParts& parts, const Names& outputs,
             const SentModel& model);

  /// The latest case's model, since a check runs one model many times.
  std::shared_ptr<const StatedModel> stated_;
  std::optional<OnnxModel> model_;
  std::optional<ModelParts> without_functions_;
};

}  // namespace lockstep::fuzz
