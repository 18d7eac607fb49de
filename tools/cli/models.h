#pragma once

#include <lockstep/model.h>
#include <lockstep/model_inputs.h>

#include "fuzz/case/case_files.h"

namespace lockstep::cli {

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

/// On the CPU engine. What the model lacks is told first, since no input would help with that.
ModelGraph imported(const Model& model, const std::function<std::vector<Graph::Input>()>& inputs,
                    IdleNodes idle = IdleNodes::dropped);

/// Throws FileError or InvalidArgument, with the path.
ModelGraph import_model(const std::string& path, const ModelOptions& options);

/// A model as a case in which every value is seen. Throws as `import_model`.
fuzz::LoadedCase load_model_case(const std::string& path, const ModelOptions& options);

/// Writes the case as a model, and each of its inputs as `PATH.inputs/K.npy`. Throws FileError, or
/// InvalidArgument for an op that ONNX lacks.
void save_as_model(const std::string& path, const fuzz::Case& test_case);

/// Case files, models, and the folders that hold case files or models with ONNX's test data.
fuzz::LoadedCases load_cases_and_models(const std::vector<std::string>& paths,
                                        const ModelOptions& options);

/// Throws FileError or InvalidArgument unless the path holds just one sound case, or a model.
fuzz::LoadedCase load_one_case(const std::string& path, const ModelOptions& options);

}  // namespace lockstep::cli
