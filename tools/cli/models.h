#pragma once

#include <lockstep/model.h>
#include <lockstep/model_inputs.h>

#include "fuzz/case/case_files.h"
#include "fuzz/precision/runs.h"

namespace lockstep::cli {

struct EngineOptions;

bool is_model(const std::string& path);

/// The options that give a model its inputs. docs/models.md says what they mean.
struct ModelOptions {
  bool empty() const { return words.empty(); }
  /// One for each of the model's inputs. Those that no file has are random, and a note says so.
  /// Throws InvalidArgument or FileError.
  std::vector<Graph::Input> inputs_for(const Model& model) const;
  /// Only those that the files have. A file without a name is for one of the `needed`.
  std::vector<Graph::Input> inputs_in_files(const std::vector<Port>& all,
                                            const std::vector<Port>& needed) const;
  /// One for each file of a folder among the `files`, in the order of their names; or else itself.
  std::vector<ModelOptions> samples(const std::vector<Port>& ports) const;
  /// The `files`, without the names of their inputs.
  std::vector<std::string> paths(const std::vector<Port>& ports) const;

  std::vector<std::string> files;
  std::vector<std::string> shapes;
  std::int64_t seed = 1;

  // For pictures. What is left out comes from the model, or is as in PictureOptions.
  std::vector<std::int64_t> resize;
  std::vector<double> mean;
  std::vector<double> scale;
  std::string layout;
  bool bgr = false;

  /// All of these as they were given, for a shell.
  std::string words;
};

/// The graph with other sources for some inputs. It shares the weights. Throws InvalidArgument.
Graph with_inputs(const Graph& graph, const std::vector<Graph::Input>& given);

/// A model that is imported for its inputs, on the CPU engine.
class ImportedModel : public ModelGraph {
 public:
  /// What the model lacks is told first, since no input would help with that.
  ImportedModel(const Model& model, const std::function<std::vector<Graph::Input>()>& make_inputs,
                IdleNodes idle = IdleNodes::dropped);

  const std::vector<Graph::Input>& inputs() const { return inputs_; }
  /// Puts others in their place, for the next two functions. False if those need another import.
  bool take_inputs(const std::vector<Graph::Input>& others);
  fuzz::Network network() const;
  /// Throws InvalidArgument if the model may not be given its inputs, as with an index out of
  /// range.
  const fuzz::DryRun& dry_run();

  /// Those that it was read from.
  std::vector<std::string> files;

 private:
  std::vector<Graph::Input> inputs_;
  std::optional<fuzz::DryRun> dry_run_;
};

/// Throws InvalidArgument for a graph that is too large to be run at all.
using GraphAdmission = std::function<void(const Graph&)>;

/// Where random inputs would make the model NaN, infinite or invalid, this looks for ranges that do
/// not. Throws InvalidArgument.
ImportedModel import_model(const Model& model,
                           const std::function<std::vector<Graph::Input>()>& make_inputs,
                           const GraphAdmission& admit = {}, IdleNodes idle = IdleNodes::dropped);
/// The same for a file. Throws FileError or InvalidArgument, with the path.
ImportedModel import_model(const std::string& path, const ModelOptions& options,
                           const GraphAdmission& admit = {});

/// Warnings of branches that were not taken, and of outputs that are not as declared.
std::vector<std::string> remarks_on(const ModelGraph& model);

/// A model as a case in which every value is seen. Throws as `import_model`.
fuzz::LoadedCase load_model_case(const std::string& path, const ModelOptions& options,
                                 const EngineOptions* engines = nullptr);

/// Writes the case as a model, and each of its inputs as `PATH.inputs/K.npy`. Throws FileError, or
/// InvalidArgument for an op that ONNX lacks.
void save_as_model(const std::string& path, const fuzz::Case& test_case);

/// Case files, models, and the folders that hold either, with ONNX's test data or without. The
/// `engines`, if they are outside ones, give the results of any op that we lack.
fuzz::LoadedCases load_cases_and_models(const std::vector<std::string>& paths,
                                        const ModelOptions& options,
                                        const EngineOptions* engines = nullptr);

/// Throws FileError or InvalidArgument unless the path holds just one sound case, or a model.
fuzz::LoadedCase load_one_case(const std::string& path, const ModelOptions& options);

/// All that a case was read from.
std::vector<std::string> files_of(const fuzz::LoadedCase& loaded);

}  // namespace lockstep::cli
