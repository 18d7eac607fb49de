#include <filesystem>

#include "fuzz/case/case_files.h"

namespace lockstep::fuzz {
namespace {

KnownAnswer answer_from(const Value& json, const std::string& folder) {
  const JsonObject tensor(json, {"shape", "dtype", "data", "file", "rtol", "atol"});
  StatedValues stated(tensor, folder);
  KnownAnswer answer{stated.shape, tensor.get("dtype", std::optional<DType>()),
                     std::move(stated.values), tensor.get("rtol", 0.0), tensor.get("atol", 0.0)};
  require(answer.rtol >= 0 && answer.atol >= 0, "rtol and atol must be at least 0");
  return answer;
}

Value answer_json(const KnownAnswer& answer) {
  Dict json{{"shape", Value::list_of(answer.shape)}};
  if (answer.dtype) json.set("dtype", name_of(*answer.dtype));
  json.set("data", Value::list_of(answer.values));
  if (answer.rtol != 0) json.set("rtol", answer.rtol);
  if (answer.atol != 0) json.set("atol", answer.atol);
  return json;
}

Case graph_case_from(const Value& json, const std::string& folder, bool has_steps,
                     SizeLimits limits) {
  const JsonObject members = case_members(json);
  check_file_sizes(members, "expect", folder);
  Case read{members.get("name", std::string()), members.get("note", std::string()),
            members.get("config", Dict()), graph_from_json(members, folder, has_steps, limits)};
  Expectations& expect = read.expect;
  expect.error = members.get("expect_error", false);
  members.for_each_named("expect", [&](const std::string& name, const Value& answer) {
    if (has_steps) read.graph.id_of(name);
    expect.answers[name] = answer_from(answer, folder);
  });
  expect.paths = members.get("expect_paths", expect.paths);
  if (members.has("expect_memory")) {
    members.read("expect_memory", [&](const Value& given) {
      const JsonObject memory(given, {"tensors", "bytes"});
      expect.tensors = memory.get("tensors", expect.tensors);
      expect.bytes = memory.get("bytes", expect.bytes);
    });
  }
  return read;
}

}  // namespace

Case case_from_json(const Value& json, const std::string& folder, SizeLimits limits) {
  const Value* onnx = json.is<Dict>() ? json.as_dict().find("onnx") : nullptr;
  if (onnx == nullptr) return graph_case_from(json, folder, true, limits);

  Dict model = within("onnx", [&] { return onnx->as_dict(); });
  if (const Value* file = model.find("file"))
    model.set("file", (std::filesystem::path(folder) / file->as_string()).string());
  Dict rest = json.as_dict();
  require(rest.find("steps") == nullptr && rest.find("outputs") == nullptr,
          "a case with ONNX nodes has no steps or outputs beside them");
  rest.erase("onnx");
  rest.set("steps", List());
  Case read = graph_case_from(rest, folder, false, limits);
  read.model = std::make_shared<StatedModel>(StatedModel{std::move(model), read.graph.inputs()});
  return read;
}

ByName<KnownAnswer> stated_answers(const Case& test_case) {
  const ByName<KnownAnswer>& by_value = test_case.expect.answers;
  if (test_case.outputs.empty()) return by_value;
  ByName<KnownAnswer> by_output;
  for (const auto& [output, value] : test_case.outputs) {
    if (by_value.contains(value)) by_output.emplace(output, by_value.at(value));
  }
  return by_output;
}

Value case_to_json(const Case& test_case, const InputFiler& filer) {
  const Expectations& expect = test_case.expect;
  Dict head{{"name", test_case.name}};
  if (!test_case.note.empty()) head.set("note", test_case.note);
  if (!test_case.settings.empty()) head.set("config", test_case.settings);
  const StatedModel* model = test_case.model.get();
  Dict json = graph_to_json(model ? Graph(model->tensors, {}) : test_case.graph, head, filer);
  if (model != nullptr) {
    json.erase("steps");
    json.set("onnx", model->json);
  }

  std::vector<Dict::Entry> answers;
  for (const auto& [value, answer] : stated_answers(test_case))
    answers.emplace_back(value, answer_json(answer));
  if (!answers.empty()) json.set("expect", Dict(std::move(answers)));
  if (expect.error) json.set("expect_error", true);
  Dict memory;
  if (expect.tensors) memory.set("tensors", *expect.tensors);
  if (expect.bytes) memory.set("bytes", *expect.bytes);
  if (!memory.empty()) json.set("expect_memory", memory);
  if (!expect.paths.empty()) json.set("expect_paths", encode(expect.paths));
  return json;
}

}  // namespace lockstep::fuzz
