#include <filesystem>

#include <lockstep/graph_file.h>
#include <lockstep/npy.h>

#include "common/base/files.h"
#include "common/formats/graph_json.h"
#include "common/formats/json.h"
#include "common/formats/npy_header.h"
#include "common/tensor/read_only.h"

namespace lockstep {
namespace {

// Each limit lies well above real use, and is checked before anything of that size is allocated.

/// For each tensor: the referee holds a float64 copy of every operand.
constexpr std::int64_t max_case_elements = std::int64_t{1} << 28;
/// For all of them: the checker keeps each one until the case ends.
constexpr std::int64_t max_total_elements = std::int64_t{1} << 30;
/// For the steps, and for the inputs.
constexpr std::size_t max_steps = 10'000;
/// That of the largest tensor in float64, with its header.
constexpr std::int64_t max_npy_bytes = 8 * max_case_elements + (1 << 20);

void check_count(std::size_t count, const char* what) {
  require(count <= max_steps, "{} {} are above a case's limit of {}", count, what, max_steps);
}

void add_elements(std::int64_t& total, const TensorSpec& spec) {
  if (spec.shape.elements() > max_case_elements) {
    throw InvalidArgument(fmt::format("{} is above a case's limit of {} elements a tensor",
                                      to_string(spec), max_case_elements));
  }
  require((total += spec.shape.elements()) <= max_total_elements,
          "the tensors so far are above a case's limit of {} elements in all", max_total_elements);
}

double element_from(const Value& json) {
  if (!json.is<bool>()) return json.as_number();
  return json.as_bool() ? 1 : 0;
}

void flatten(const Value& json, const Shape& shape, int axis, std::vector<double>& values) {
  if (axis == shape.rank()) return values.push_back(element_from(json));
  for (const Value& item : list_of_length(json, shape[axis]))
    flatten(item, shape, axis + 1, values);
}

std::vector<double> values_from(const Value& json, const Shape& shape) {
  std::vector<double> values;
  if (!json.is<List>() || (!json.as_list().empty() && json.as_list()[0].is<List>())) {
    within("nested as " + to_string(shape), [&] { flatten(json, shape, 0, values); });
    return values;
  }
  require(std::ssize(json.as_list()) == shape.elements(), "the shape {} needs {} values, not {}",
          to_string(shape), shape.elements(), json.as_list().size());
  flatten(json, {shape.elements()}, 0, values);
  return values;
}

Shape shape_in(const JsonObject& tensor) {
  return tensor.read("shape", [](const Value& json) -> Shape { return decode<Dims>(json); });
}

/// `use` of the path of the .npy file that a case names.
auto with_file(const std::string& name, const std::string& folder, auto use) {
  const std::string path = name.starts_with('/') ? name : folder + "/" + name;
  // A pipe or a terminal could keep the reader waiting for ever.
  std::error_code unreadable;
  require(!std::filesystem::is_other(path, unreadable), "{} is not a regular file", quote(name));
  try {
    return within(printable(path), [&] { return use(path); });
  } catch (const FileError& error) {
    throw InvalidArgument(error.what());
  }
}

/// The bytes and the tensor of the file, which must agree with the shape and dtype that are stated.
std::pair<std::string, HostTensor> file_of(const JsonObject& tensor, const std::string& folder) {
  const auto name = tensor.get<std::string>("file");
  auto file = with_file(name, folder, [](const std::string& path) {
    std::string bytes = read_file(path, max_npy_bytes);
    HostTensor values = decode_npy(bytes);
    return std::pair{std::move(bytes), std::move(values)};
  });
  const TensorSpec& held = file.second.spec();
  const TensorSpec stated{tensor.has("shape") ? shape_in(tensor) : held.shape,
                          tensor.get("dtype", held.dtype)};
  require(stated == held, "{} holds {}, not {}", quote(name), to_string(held), to_string(stated));
  return file;
}

Graph::Input input_in(const JsonObject& tensor, const std::string& name,
                      const std::string& folder) {
  const std::string_view source = tensor.one_of({"data", "fill", "ramp", "random", "file"});
  if (source == "file") return Graph::Input::holding(name, file_of(tensor, folder).second);
  Graph::Input input{name, {shape_in(tensor), tensor.get("dtype", DType::float32)}};
  tensor.read(source, [&](const Value& given) {
    if (source == "fill") input.source = Graph::Fill{element_from(given)};
    if (source == "ramp") input.source = decode<Graph::Ramp>(given);
    if (source == "random") input.source = decode<Graph::Random>(given);
    if (source == "data") {
      const std::vector<double> values = values_from(given, input.spec.shape);
      HostTensor listed(input.spec);
      for (std::int64_t i = 0; i < std::ssize(values); ++i) listed.set(i, values[i]);
      input = Graph::Input::holding(name, std::move(listed));
    }
    input.validate();
  });
  return input;
}

Graph::Input input_from(const std::string& name, const Value& json, const std::string& folder) {
  require(!name.empty(), "a name is missing or empty");
  const JsonObject tensor(json,
                          {"shape", "dtype", "data", "fill", "ramp", "random", "file", "constant"});
  Graph::Input input = input_in(tensor, name, folder);
  input.is_constant = tensor.get("constant", false);
  return input;
}

void add_step_from(const Value& json, Graph& graph) {
  const JsonObject members(json, {"out", "op", "in", "attrs"});
  Graph::Step step{members.get<std::string>("op"),
                   {},
                   members.get("attrs", Dict()),
                   members.get("out", std::string())};
  for (const auto& name : members.get<std::vector<std::optional<std::string>>>("in")) {
    require(name != "", "in: a name is empty; null leaves an operand out");
    step.operands.push_back(name ? graph.id_of(*name) : Graph::none);
  }
  const bool is_named = !step.name.empty();
  require(graph.add_any_step(std::move(step)) == Graph::none || is_named, R"("out" is missing)");
}

}  // namespace

JsonObject case_members(const Value& json) {
  // Before the keys, which a later format may have more of.
  check_format(json, "lockstep", "case", case_format);
  return {json,
          {"lockstep", "name", "note", "config", "inputs", "steps", "outputs", "expect",
           "expect_error", "expect_memory", "expect_paths"}};
}

Graph graph_from_json(const JsonObject& members, const std::string& folder, bool needs_inputs,
                      SizeLimits limits) {
  Graph graph;
  check_file_sizes(members, "inputs", folder);
  members.for_each_named("inputs", [&](const std::string& name, const Value& input) {
    graph.add_input(input_from(name, input, folder));
  });
  require(!needs_inputs || !graph.inputs().empty(), "the case has no inputs");
  const List& steps = *members.read("steps", [](const Value& all) { return &all.as_list(); });
  check_count(steps.size(), "steps");
  for (const Value& step : steps)
    within(fmt::format("step {}", graph.steps().size() + 1), [&] { add_step_from(step, graph); });
  for (const std::string& name : members.get("outputs", std::vector<std::string>()))
    within("outputs", [&] { graph.add_output(graph.id_of(name)); });
  if (limits == SizeLimits::checked) check_size(graph);
  return graph;
}

StatedValues::StatedValues(const JsonObject& tensor, const std::string& folder) {
  if (tensor.one_of({"data", "file"}) == "data") {
    shape = shape_in(tensor);
    values = tensor.read("data", [&](const Value& data) { return values_from(data, shape); });
    return;
  }
  // Not its tensor, since float64 may hold an int32 result that float32 cannot.
  const std::string bytes = file_of(tensor, folder).first;
  const NpyHeader header(bytes);
  shape = header.shape;
  values.resize(shape.elements());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = header.element(bytes, i);
}

void check_file_sizes(const JsonObject& members, std::string_view key, const std::string& folder) {
  if (!members.has(key)) return;
  check_count(members.read(key, [](const Value& all) { return std::ranges::size(all.as_dict()); }),
              "inputs");
  std::int64_t total = 0;
  members.for_each_named(key, [&](const std::string&, const Value& tensor) {
    const Value* name = tensor.as_dict().find("file");
    if (name == nullptr || !name->is<std::string>()) return;
    with_file(name->as_string(), folder, [&](const std::string& path) {
      add_elements(total, {NpyHeader(read_start(path, NpyHeader::max_bytes)).shape});
    });
  });
}

void check_size(const Graph& graph) {
  check_count(graph.steps().size(), "steps");
  check_count(graph.inputs().size(), "inputs");
  std::int64_t total = 0;
  for (const Graph::Input& input : graph.inputs()) {
    add_elements(total, input.spec);
    // What stays in its file takes none of the checker's memory.
    const auto* listed = std::get_if<Graph::Listed>(&input.source);
    if (listed != nullptr && file_place_of(**listed)) total -= input.spec.shape.elements();
  }
  for (const Graph::Step& step : graph.steps()) {
    if (step.options.has_value())
      within(fmt::format("step {}", graph.maker_of(step.result)),
             [&] { add_elements(total, graph.spec_of(step.result)); });
  }
}

Graph load_graph(const std::string& path) {
  return within(printable(path), [&] {
    const Value json = parse_json(read_text(path));
    return graph_from_json(case_members(json), folder_of(path));
  });
}

}  // namespace lockstep
