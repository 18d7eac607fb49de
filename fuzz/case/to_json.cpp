#include <charconv>

#include "common/json/records.h"
#include "common/numeric.h"
#include "common/text.h"
#include "fuzz/case/case_json.h"

namespace lockstep::fuzz {
namespace {

/// The double with the fewest digits that still rounds to this float.
double shortest(float value) {
  const std::string text = fmt::format("{}", value);
  double parsed = value;
  std::from_chars(text.data(), text.data() + text.size(), parsed);
  return to_float(parsed) == value ? parsed : value;
}

Value element_json(double value, DType dtype) {
  if (dtype == DType::boolean) return value != 0;
  return dtype == DType::float32 ? shortest(to_float(value)) : value;
}

Value input_json(const Input& input, const InputFiler& filer) {
  const DType dtype = input.spec.dtype;
  Dict json{{"shape", Value::list_of(input.spec.shape)}};
  if (dtype != DType::float32) json.set("dtype", name_of(dtype));
  if (const auto* fill = std::get_if<Fill>(&input.source))
    json.set("fill", element_json(fill->value, dtype));
  if (const auto* ramp = std::get_if<Ramp>(&input.source)) json.set("ramp", encode(*ramp));
  if (const auto* random = std::get_if<Random>(&input.source))
    json.set("random", print_fields(*random));
  if (const auto* tensor = std::get_if<HostTensor>(&input.source)) {
    const std::string file = filer ? filer(input.name, *tensor) : "";
    if (!file.empty()) return json.overlaid({{"file", file}});
    List data;
    for (std::int64_t i = 0; i < tensor->elements(); ++i)
      data.push_back(element_json(tensor->at(i), dtype));
    json.set("data", std::move(data));
  }
  return json;
}

Value step_json(const Step& step) {
  Dict json;
  if (!step.out.empty()) json.set("out", step.out);
  json.set("op", step.op);
  List names;
  for (const std::string& name : step.in) names.push_back(name.empty() ? Value() : Value(name));
  json.set("in", std::move(names));
  if (!step.attributes.empty()) json.set("attrs", step.attributes);
  return json;
}

Value answer_json(const KnownAnswer& answer) {
  Dict json{{"shape", Value::list_of(answer.shape)}};
  if (answer.dtype) json.set("dtype", name_of(*answer.dtype));
  json.set("data", Value::list_of(answer.values));
  if (answer.rtol != 0) json.set("rtol", answer.rtol);
  if (answer.atol != 0) json.set("atol", answer.atol);
  return json;
}

template <class Named>
Dict by_name(const std::vector<Named>& items, auto to_json) {
  std::vector<Dict::Entry> entries;
  entries.reserve(items.size());
  for (const Named& item : items) entries.emplace_back(item.name, to_json(item));
  return Dict(std::move(entries));
}

}  // namespace

Value case_to_json(const Case& program, const InputFiler& filer) {
  Dict json{{"lockstep", case_format}, {"name", program.name}};
  if (!program.note.empty()) json.set("note", program.note);
  if (!program.config.empty()) json.set("config", program.config);
  json.set("inputs",
           by_name(program.inputs, [&](const Input& input) { return input_json(input, filer); }));
  List steps;
  for (const Step& step : program.steps) steps.push_back(step_json(step));
  json.set("steps", std::move(steps));

  if (!program.expect.empty()) json.set("expect", by_name(program.expect, answer_json));
  if (program.expect_error) json.set("expect_error", true);
  Dict memory;
  if (program.expect_tensors) memory.set("tensors", *program.expect_tensors);
  if (program.expect_bytes) memory.set("bytes", *program.expect_bytes);
  if (!memory.empty()) json.set("expect_memory", memory);
  if (!program.expect_paths.empty()) json.set("expect_paths", encode(program.expect_paths));
  return json;
}

}  // namespace lockstep::fuzz
