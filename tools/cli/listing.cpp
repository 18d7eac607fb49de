// The commands that list: info and ops.

#include "common/formats/json.h"
#include "engine_gl/memory/layout.h"
#include "tools/cli/commands.h"
#include "tools/cli/help.h"

namespace lockstep::cli {
namespace {

/// `axis=-1`; a bare name is required, and `name?` may be left out.
std::string attribute_text(const FieldInfo& field) {
  if (!field.default_value) return std::string(field.name);
  if (field.default_value->is_null()) return fmt::format("{}?", field.name);
  return fmt::format("{}={}", field.name, plain_text(*field.default_value));
}

Value device_json(const GlDeviceInfo& device) {
  return Dict{{"index", device.index},
              {"renderer", device.renderer},
              {"vendor", device.vendor},
              {"version", device.version},
              {"hardware", device.hardware},
              {"compute_shaders", device.has_compute},
              {"max_texture_size", device.max_texture_size},
              {"max_samplers", device.max_samplers}};
}

Value engine_json(const EngineInfo& engine) {
  Dict thresholds;
  for (const auto& [name, size] : engine.thresholds) thresholds.set(name, size);
  return Dict{{"name", engine.name},
              {"device", engine.device},
              {"promised_elements", engine.promises.elements},
              {"thresholds", thresholds},
              {"paths", Value::list_of(engine.paths)}};
}

Dict graph_json(const Graph& graph) {
  Graph::Id largest = 0;
  const auto texels = [&](Graph::Id id) { return gl::Packing(graph.spec_of(id).shape).texels(); };
  for (Graph::Id id = 0; id < graph.value_count(); ++id)
    largest = texels(id) > texels(largest) ? id : largest;
  std::int64_t side = 1;
  while (side * side < texels(largest)) side *= 2;
  return {{"steps", graph.steps().size()},
          {"largest_tensor", graph.name_of(largest) + ": " + to_string(graph.spec_of(largest))},
          {"texture_size", side}};
}

void print_section(const std::string& title, const Dict& members) {
  fmt::print("{}\n", title);
  for (const auto& [key, value] : members)
    fmt::print("  {:<18} {}\n", printable(key), printable(plain_text(value)));
}

void print_row(const std::string& label, const std::string& text) {
  fmt::print("{}", two_columns(printable(label), printable(text), 21));
}

void print_device(const GlDeviceInfo& device, bool is_in_use) {
  fmt::print("GL device {}{}\n", device.index, is_in_use ? " (in use)" : "");
  print_row("renderer", fmt::format("{}, by {}", device.renderer, device.vendor));
  print_row("kind", device.hardware ? "hardware" : "software: it runs on the CPU");
  print_row("version", device.version);
  print_row("limits", fmt::format("textures of up to {0} x {0}, {1} samplers, {2} compute shaders",
                                  device.max_texture_size, device.max_samplers,
                                  device.has_compute ? "with" : "no"));
}

void print_engine(const EngineInfo& engine, bool verbose) {
  // Scripts read the device from this row, so it is never wrapped.
  print_section("\nEngine " + engine.name, {{"device", engine.device}});
  print_row("largest tensor", fmt::format("at least {} elements", engine.promises.elements));
  print_row("kernel paths", verbose
                                ? join(engine.paths)
                                : fmt::format("{}, which --verbose lists", engine.paths.size()));
  if (verbose)
    print_row("size thresholds",
              settings_text(engine_json(engine).as_dict().at("thresholds").as_dict()));
}

/// Each engine's own settings, and then the compiler's, which they share.
void print_settings(const Dict& values) {
  const auto print_group = [&](const std::string& owner, const std::vector<FieldInfo>& fields) {
    fmt::print("\nSettings of {}, for --set KEY=VALUE\n", owner);
    for (const FieldInfo& field : fields) {
      const Value& value = values.at(field.name);
      const bool has_choices = field.type.find(',') != std::string::npos;
      fmt::print("{}", two_columns(printable(fmt::format("{}={}", field.name,
                                                         value.is_null() ? "" : plain_text(value))),
                                   fmt::format("{}{}", meaning_of_setting(field.name),
                                               has_choices ? fmt::format(" ({})", field.type) : ""),
                                   26));
    }
  };
  const std::vector<FieldInfo>& shared = describe_fields<fuzz::CompileSettings>();
  for (const RegisteredEngine& engine : engine_registry()) {
    std::vector<FieldInfo> own = engine.settings;
    std::erase_if(own, [&](const FieldInfo& field) {
      return std::ranges::count(shared, field.name, &FieldInfo::name) > 0;
    });
    print_group(fmt::format("the {} engine", engine.name), own);
  }
  print_group("the graph compiler", shared);
}

}  // namespace

ExitStatus InfoCommand::describe_model() const {
  const Model network(file);
  const auto by_name = [](const std::vector<Port>& ports) {
    return Dict(collect<Dict::Entry>(ports, [](const Port& port) {
      return Dict::Entry{port.name, to_string(port)};
    }));
  };
  const auto ops = network.ops();
  const Dict sections{{"inputs", by_name(network.inputs())},
                      {"outputs", by_name(network.outputs())},
                      {"ops", Dict(std::vector<Dict::Entry>(ops.begin(), ops.end()))}};
  for (const auto& [title, members] : sections) print_section(title, members.as_dict());

  Dict needs{{"opset", network.opset()}, {"lacks", Value::list_of(network.lacks())}};
  const bool is_sized =
      !model.empty() || std::ranges::all_of(network.inputs(), [](const Port& port) {
        return port.fixed_shape().has_value();
      });
  if (network.lacks().empty() && is_sized) {
    const ImportedModel imported = within(printable(file), [&] {
      return ImportedModel(network, [&] { return model.inputs_for(network); });
    });
    warn(imported.misdeclared);
    needs = needs.overlaid(graph_json(imported.graph));
  }
  print_section("model", needs);
  if (!is_sized) fmt::print("With --shape or --input, this also gives the largest texture.\n");
  outputs.write_json(sections.overlaid(needs));
  return held;
}

ExitStatus InfoCommand::run() const {
  if (!file.empty()) return describe_model();
  require(model.empty(), "only a .onnx file takes{}", printable(model.words));
  const Dict given = engines.settings();
  const std::shared_ptr<GlDevice> device = open_gl_device(engines.device);
  const auto infos = collect<EngineInfo>(
      engines.names(), [&](const std::string& name) { return engines.factory(name)({})->info(); });
  List devices;
  for (const GlDeviceInfo& each : list_gl_devices()) {
    devices.push_back(device_json(each));
    print_device(each, each.index == info_of(*device).index);
  }
  for (const EngineInfo& engine : infos) print_engine(engine, outputs.verbose);

  Dict settings;
  for (const FieldInfo& field : all_settings()) {
    const Value* chosen = given.find(field.name);
    settings.set(field.name, chosen != nullptr ? *chosen : field.default_value.value());
  }
  print_settings(settings);
  outputs.write_json(Dict{{"device", device_json(info_of(*device))},
                          {"devices", devices},
                          {"engines", collect<Value>(infos, engine_json)},
                          {"settings", settings}});
  return held;
}

ExitStatus OpsCommand::run() const {
  if (markdown)
    fmt::print("| Op | Attributes | Dtypes | Result | Error |\n|---|---|---|---|---|\n");
  List ops;
  for (const Op& op : builtin_ops().all()) {
    std::vector<std::string> attributes;
    List attributes_json;
    for (const FieldInfo& field : op.attributes) {
      attributes.push_back(attribute_text(field));
      attributes_json.emplace_back(Dict{{"name", field.name},
                                        {"type", field.type},
                                        {"required", !field.default_value},
                                        {"default", field.default_value.value_or(Value())}});
    }
    const auto dtypes = collect<std::string_view>(op.dtypes, name_of<DType>);
    const std::string& bound = fuzz::builtin_entries().at(op.name).bound;

    if (markdown) {
      fmt::print("| `{}` | {} | {} | {} | {} |\n", op.signature(),
                 attributes.empty() ? "" : "`" + join(attributes, "` `") + "`", join(dtypes),
                 op.summary, bound);
    } else {
      fmt::print("{}{}\n    {}. Takes {}. Error: {}.\n", op.signature(),
                 attributes.empty() ? "" : " [" + join(attributes) + "]", op.summary, join(dtypes),
                 bound);
    }
    ops.emplace_back(Dict{{"name", op.name},
                          {"signature", op.signature()},
                          {"summary", op.summary},
                          {"dtypes", Value::list_of(dtypes)},
                          {"attributes", attributes_json},
                          {"bound", bound}});
  }
  outputs.write_json({{"ops", ops}});
  return held;
}

}  // namespace lockstep::cli
