#include <algorithm>
#include <filesystem>
#include <functional>

#include <lockstep/npy.h>

#include "common/files.h"
#include "common/json/records.h"
#include "common/npy_header.h"
#include "common/text.h"
#include "fuzz/case/case_json.h"
#include "fuzz/case/limits.h"

namespace lockstep::fuzz {
namespace {

/// An object with none but the given keys. An explicit null counts as a missing key.
class Object {
 public:
  Object(const Value& json, const std::vector<std::string_view>& keys) : members_(json.as_dict()) {
    members_.check_keys("key", keys);
  }

  bool has(std::string_view key) const {
    const Value* member = members_.find(key);
    return member != nullptr && !member->is_null();
  }

  /// `read` of a member that must be there, with its key in any message.
  auto read(std::string_view key, auto read) const {
    const Value& member = members_.at(key);
    return within(key, [&] { return read(member); });
  }

  template <class T>
  T get(std::string_view key) const {
    return read(key, decode<T>);
  }

  template <class T>
  T get(std::string_view key, const T& otherwise) const {
    return has(key) ? get<T>(key) : otherwise;
  }

  /// The one of `keys` that is there.
  std::string_view one_of(const std::vector<std::string_view>& keys) const {
    const auto present = [&](std::string_view key) { return has(key); };
    require(std::ranges::count_if(keys, present) == 1, "exactly one of {} must be given",
            join(keys));
    return *std::ranges::find_if(keys, present);
  }

  /// Calls `visit(name, value)` for each member of the object under `key`, if there is one.
  void for_each_named(std::string_view key, auto visit) const {
    if (!has(key)) return;
    read(key, [&](const Value& json) {
      for (const Dict::Entry& entry : json.as_dict()) {
        within(quote(entry.first), [&] { visit(entry.first, entry.second); });
      }
    });
  }

 private:
  const Dict& members_;
};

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

Shape shape_from(const Value& json) { return decode<Dims>(json); }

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

/// Holds the files under `key` to the limits by their headers, before any is loaded.
void check_file_sizes(const Object& program, std::string_view key, const std::string& folder) {
  if (!program.has(key)) return;
  Budget budget(
      program.read(key, [](const Value& all) { return std::ranges::ssize(all.as_dict()); }), 0);
  program.for_each_named(key, [&](const std::string&, const Value& tensor) {
    const Value* name = tensor.as_dict().find("file");
    if (name == nullptr || !name->is<std::string>()) return;
    with_file(name->as_string(), folder, [&](const std::string& path) {
      budget.add_tensor({NpyHeader(read_start(path, NpyHeader::max_bytes)).shape});
    });
  });
}

struct NpyFile {
  std::string bytes;
  HostTensor tensor;
};

/// The file that `object` names, which must agree with its shape and dtype where it gives them.
NpyFile file_of(const Object& object, const std::string& folder) {
  const auto name = object.get<std::string>("file");
  NpyFile file = with_file(name, folder, [](const std::string& path) {
    std::string bytes = read_file(path, max_npy_bytes);
    HostTensor tensor = decode_npy(bytes);
    return NpyFile{std::move(bytes), std::move(tensor)};
  });
  const TensorSpec& held = file.tensor.spec();
  const TensorSpec stated{object.has("shape") ? object.read("shape", shape_from) : held.shape,
                          object.get("dtype", held.dtype)};
  require(stated == held, "{} holds {}, not {}", quote(name), to_string(held), to_string(stated));
  return file;
}

Input input_from(const std::string& name, const Value& json, const std::string& folder) {
  const Object object(json, {"shape", "dtype", "data", "fill", "ramp", "random", "file"});
  const std::string_view source = object.one_of({"data", "fill", "ramp", "random", "file"});
  if (source == "file") {
    HostTensor tensor = file_of(object, folder).tensor;
    return {name, tensor.spec(), std::move(tensor)};
  }
  Input input{name, {object.read("shape", shape_from), object.get("dtype", DType::float32)}};
  object.read(source, [&](const Value& given) {
    if (source == "fill") input.source = Fill{element_from(given)};
    if (source == "ramp") input.source = decode<Ramp>(given);
    if (source == "random") input.source = decode<Random>(given);
    if (source == "data") {
      const std::vector<double> values = values_from(given, input.spec.shape);
      auto& tensor = input.source.emplace<HostTensor>(input.spec);
      for (std::int64_t i = 0; i < std::ssize(values); ++i) tensor.set(i, values[i]);
    }
    input.validate();
  });
  return input;
}

Step step_from(const Value& json) {
  const Object object(json, {"out", "op", "in", "attrs"});
  Step step{.op = object.get<std::string>("op"), .out = object.get("out", std::string())};
  for (const auto& name : object.get<std::vector<std::optional<std::string>>>("in")) {
    require(name != "", "in: a name is empty; null leaves an operand out");
    step.in.push_back(name.value_or(""));
  }
  if (object.has("attrs")) step.attributes = object.read("attrs", std::mem_fn(&Value::as_dict));
  return step;
}

KnownAnswer answer_from(const std::string& name, const Value& json, const std::string& folder) {
  const Object object(json, {"shape", "dtype", "data", "file", "rtol", "atol"});
  KnownAnswer answer{.name = name,
                     .dtype = object.get("dtype", std::optional<DType>()),
                     .rtol = object.get("rtol", 0.0),
                     .atol = object.get("atol", 0.0)};
  require(answer.rtol >= 0 && answer.atol >= 0, "rtol and atol must be at least 0");
  if (object.one_of({"data", "file"}) == "file") {
    // Not its tensor, since float64 may hold an int32 result that float32 cannot.
    const std::string bytes = file_of(object, folder).bytes;
    const NpyHeader header(bytes);
    answer.shape = header.shape;
    answer.values.resize(header.shape.elements());
    for (std::int64_t i = 0; i < std::ssize(answer.values); ++i)
      answer.values[i] = header.element(bytes, i);
  } else {
    answer.shape = object.read("shape", shape_from);
    answer.values =
        object.read("data", [&](const Value& data) { return values_from(data, answer.shape); });
  }
  return answer;
}

}  // namespace

Case case_from_json(const Value& json, const std::string& folder) {
  // Before the keys, which a later format may have more of.
  check_format(json, "lockstep", "case", case_format);

  const Object object(json, {"lockstep", "name", "note", "config", "inputs", "steps", "expect",
                             "expect_error", "expect_memory", "expect_paths"});
  Case program{.name = object.get("name", std::string()),
               .note = object.get("note", std::string()),
               .expect_error = object.get("expect_error", false)};
  if (object.has("config")) program.config = object.read("config", std::mem_fn(&Value::as_dict));
  for (const char* key : {"inputs", "expect"}) check_file_sizes(object, key, folder);
  object.for_each_named("inputs", [&](const std::string& name, const Value& input) {
    program.inputs.push_back(input_from(name, input, folder));
  });
  require(!program.inputs.empty(), "the case has no inputs");
  for (const Value& step : object.read("steps", std::mem_fn(&Value::as_list))) {
    within(fmt::format("step {}", program.steps.size() + 1),
           [&] { program.steps.push_back(step_from(step)); });
  }
  object.for_each_named("expect", [&](const std::string& name, const Value& answer) {
    program.expect.push_back(answer_from(name, answer, folder));
  });
  object.for_each_named("expect_paths", [&](const std::string& engine, const Value& paths) {
    program.expect_paths[engine] = decode<std::vector<std::string>>(paths);
  });
  if (object.has("expect_memory")) {
    object.read("expect_memory", [&](const Value& given) {
      const Object memory(given, {"tensors", "bytes"});
      program.expect_tensors = memory.get("tensors", program.expect_tensors);
      program.expect_bytes = memory.get("bytes", program.expect_bytes);
    });
  }
  return program;
}

}  // namespace lockstep::fuzz
