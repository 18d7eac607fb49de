#include <charconv>

#include <lockstep/gl_kernel.h>

#include "engine_gl/kernels/kernels.h"

namespace lockstep {
namespace {

using KernelPointer = std::shared_ptr<const GlKernel>;

void check_names(const GlKernel& kernel) {
  std::vector<std::string> names = kernel.inputs;
  for (const auto& [name, value] : kernel.attributes) {
    require(value.is<double>() || value.is<bool>(), "the attribute {} is not a number or a bool",
            quote(name));
    names.push_back(name);
  }
  for (const std::string& name : names) {
    require(std::ranges::count(names, name) == 1, "the name {} is used twice", quote(name));
    require(name != "out" && !name.starts_with("out_") && name != "u_zero",
            "the name {} is the compiler's own", quote(name));
  }
  names.push_back(kernel.name);
  for (const std::string& name : names) {
    const auto is_word = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_';
    };
    require(!name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
                std::ranges::all_of(name, is_word),
            "{} is not a GLSL identifier", quote(name));
  }
  // The target needs an image unit too.
  constexpr std::size_t most_inputs = 7;
  require(!kernel.inputs.empty() && kernel.inputs.size() <= most_inputs,
          "a kernel has 1 to {} inputs, not {}", most_inputs, kernel.inputs.size());
}

/// Every attribute as the shader gets it: the kind of value that its default is, and in `float32`.
Dict attributes_from(const GlKernel& kernel, const Dict& given) {
  Dict all;
  for (const Dict::Entry& entry : kernel.attributes.overlaid(given)) {
    all.set(entry.first, within(entry.first, [&]() -> Value {
              if (kernel.attributes.at(entry.first).is<bool>()) return entry.second.as_bool();
              return to_float(entry.second.as_number());
            }));
  }
  return all;
}

TensorSpec result_of(const GlKernel& kernel, const OperandSpecs& operands, const Dict& attributes) {
  const auto shapes = collect<Shape>(operands, &TensorSpec::shape);
  if (kernel.shape) return {kernel.shape(shapes, attributes), kernel.dtype};
  Shape all;
  for (const Shape& shape : shapes) all = broadcast(all, shape);
  return {all, kernel.dtype};
}

constexpr int lines_before_text = 2;

std::string body_of(const GlKernel& kernel) {
  // It would leave a texel as it was, and pass for a job that the driver has killed.
  std::string declarations = "#define discard a_kernel_cannot_discard\n";
  for (const auto& [name, value] : kernel.attributes)
    declarations += fmt::format("uniform {} {}; ", value.is<bool>() ? "bool" : "float", name);
  return declarations + "\n" + kernel.glsl.text +
         (kernel.packed ? "\n" : "\n#include \"lib/by_element.glsl\"\n");
}

/// The driver's log, with each of its complaints about the user's text at their own file and line.
std::string explained(const GlKernel& kernel, const std::string& log) {
  const std::vector<std::string_view> source = lines_of(kernel.glsl.text);
  const std::string& file = kernel.glsl.start.file.empty() ? kernel.name : kernel.glsl.start.file;
  std::string text;
  std::string first_elsewhere;
  for (const std::string_view complaint : lines_of(log)) {
    // Drivers write the place as 0:12(5): or 0(12) : or ERROR: 0:12:
    const std::size_t source_number = complaint.find('0');
    int number = 0;
    if (source_number != std::string_view::npos && source_number + 2 < complaint.size())
      std::from_chars(complaint.begin() + source_number + 2, complaint.end(), number);
    const int line = number - (gl::first_body_line + lines_before_text);
    if (line < 0 || line >= std::ssize(source)) {
      if (first_elsewhere.empty()) first_elsewhere = printable(complaint);
      continue;
    }
    const std::size_t message = std::min(complaint.find(": ", source_number), complaint.size());
    text += fmt::format("\n{}:{}{}\n    {}", printable(file), kernel.glsl.start.line + line,
                        printable(complaint.substr(message)), printable(source[line]));
  }
  if (!text.empty()) return text;
  const std::string entry = kernel.packed ? "block" : "element";
  const std::string advice =
      kernel.glsl.text.find(entry) == std::string::npos
          ? fmt::format("the body must define {}(Position at)", entry)
          : "look for a missing brace, or a name that GLSL or the compiler already uses";
  return fmt::format("\n{}:{}: {}\n    {}", printable(file), kernel.glsl.start.line, advice,
                     first_elsewhere);
}

}  // namespace

CustomOp::CustomOp(GlKernel kernel) {
  within("the kernel " + quote(kernel.name), [&] { check_names(kernel); });
  const KernelPointer kept = std::make_shared<const GlKernel>(std::move(kernel));
  op_ = {.name = kept->name,
         .summary = "a custom kernel",
         .dtypes = {kept->dtype},
         .parse = [kept](const Dict& given) -> std::any { return attributes_from(*kept, given); },
         .print = [](const std::any& options) { return std::any_cast<const Dict&>(options); },
         .infer =
             [kept](const OperandSpecs& operands, const std::any& options) {
               return result_of(*kept, operands, std::any_cast<const Dict&>(options));
             },
         .kernel = kept};
  for (const std::string& input : kept->inputs) op_.parameters.push_back({input});
  for (const auto& [name, value] : kept->attributes)
    op_.attributes.push_back({name, value.is<bool>() ? "bool" : "number", value});
}

Tensor CustomOp::operator()(const std::vector<Tensor>& operands, const Dict& attributes) const {
  require(!operands.empty() && operands.front().has_value(),
          "{}: the first operand holds no tensor", op_.name);
  return operands.front().engine().run(op_, operands, attributes);
}

bool gl::is_custom(const Op& op) { return op.kernel.type() == typeid(KernelPointer); }

gl::Packed gl::run_custom(Workspace& workspace, const Args& args) {
  const GlKernel& kernel = *std::any_cast<const KernelPointer&>(args.op.kernel);
  Launch launch(workspace, kernel.name);
  launch.body(body_of(kernel));
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) launch.input(kernel.inputs[i], args[i]);
  for (const auto& [name, value] : args.options<Dict>()) {
    value.is<bool>() ? launch.uniform(name, value.as_bool())
                     : launch.uniform(name, to_float(value.as_number()));
  }
  try {
    return launch.run(args.result, Role::result);
  } catch (const BuildError& error) {
    throw InvalidArgument(fmt::format("the kernel {} does not compile:{}", kernel.name,
                                      explained(kernel, error.log)));
  }
}

}  // namespace lockstep
