#include "common/formats/other_models.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "common/base/files.h"

namespace lockstep {
namespace {

struct ModelFormat {
  std::string_view name;
  std::string_view remedy;
  std::vector<std::string_view> extensions;
  bool (*has_signature)(std::string_view start);
};

/// A FlatBuffer starts with a small offset, and then has four letters that name its schema.
bool is_flat_buffer(std::string_view start, std::string_view schema) {
  return start.size() >= 8 && start[3] == '\0' && start.substr(4, 4) == schema;
}

bool is_saved_by_torch(std::string_view start) {
  // Before PyTorch 1.6 the file was a pickle, which starts with PyTorch's own magic number.
  return (start.starts_with("PK\3\4") && start.find("/data.pkl") != std::string_view::npos) ||
         start.starts_with("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46");
}

/// A case file may have any name, and starts with a bracket, a comment, a space or a byte-order
/// mark.
bool may_be_json(std::string_view start) {
  if (start.starts_with('\0')) start.remove_prefix(1);  // That is UTF-16 with its high byte first.
  return start.find_first_of("{[/ \t\r\n\xef\xfe\xff") == 0;
}

}  // namespace

void refuse_other_model_formats(const std::string& path) {
  const std::vector<ModelFormat> formats{
      {"a TensorFlow Lite model",
       "convert it with tf2onnx",
       {".tflite"},
       [](std::string_view start) { return is_flat_buffer(start, "TFL3"); }},
      {"a model in ONNX Runtime's own ORT format",
       "give the .onnx file that it was made from",
       {".ort"},
       [](std::string_view start) { return is_flat_buffer(start, "ORTM"); }},
      {"a PyTorch file",
       "export the model with torch.onnx.export",
       {".pt", ".pth", ".pt2"},
       is_saved_by_torch}};
  std::error_code unreadable;  // To look into a pipe would take its first bytes from the reader.
  if (!std::filesystem::is_regular_file(path, unreadable)) return;
  const std::string start = read_start(path, 512);
  const auto refuse = [&](std::string_view claim, const ModelFormat& format) {
    throw FileError(fmt::format("{}: {} {}, and lockstep reads only ONNX models: {}",
                                printable(path), claim, format.name, format.remedy));
  };
  for (const ModelFormat& format : formats) {
    if (format.has_signature(start)) refuse("this is", format);
  }
  for (const ModelFormat& format : formats) {
    if (std::ranges::count(format.extensions, extension_of(path)) > 0 && !may_be_json(start))
      refuse("by its name this is", format);
  }
}

}  // namespace lockstep
