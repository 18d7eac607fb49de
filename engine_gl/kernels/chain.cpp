// Writes a chain as GLSL.

#include "engine_gl/kernels/kernels.h"

namespace lockstep::gl {
namespace {

using Source = Chain::Source;

std::string_view scalar_type(DType dtype) {
  return dtype == DType::float32 ? "float" : dtype == DType::int32 ? "int" : "bool";
}

std::string_view vector_type(DType dtype) {
  return dtype == DType::float32 ? "vec4" : dtype == DType::int32 ? "ivec4" : "bvec4";
}

/// Numbers are uniforms, so that chains of the same ops share a program.
class Numbers {
 public:
  /// Gives the GLSL that reads it.
  std::string add(double number, DType dtype) {
    const std::string bits = fmt::format("u_numbers{}[{}]", bits_.size() / 4, bits_.size() % 4);
    bits_.push_back(lane_bits(number, dtype, false));
    return fmt::format("{}({})", dtype == DType::float32 ? "uintBitsToFloat" : scalar_type(dtype),
                       bits);
  }

  /// Gives their declarations.
  std::string bind(Launch& launch) {
    std::string text;
    for (std::size_t i = 0; i < bits_.size(); i += 4) {
      bits_.resize(std::max(bits_.size(), i + 4));
      const std::string name = fmt::format("u_numbers{}", i / 4);
      launch.uniform(name, bits_[i], bits_[i + 1], bits_[i + 2], bits_[i + 3]);
      text += fmt::format("uniform uvec4 {};\n", name);
    }
    return text;
  }

 private:
  std::vector<std::uint32_t> bits_;
};

/// A function for each link, and `chain_lane`, which calls them.
std::string lane_function(const Chain& chain, std::string_view parameters, Numbers& numbers) {
  std::string functions;
  std::string body;
  for (std::size_t number = 0; number < chain.links.size(); ++number) {
    const Chain::Link& link = chain.links[number];
    const std::string expression = expression_of(link);
    std::vector<std::string> declared;
    std::vector<std::string> passed;
    const auto pass = [&](std::string_view name, DType dtype, std::string value) {
      declared.push_back(fmt::format("{} {}", scalar_type(dtype), name));
      passed.push_back(std::move(value));
    };
    for (const Source& source : link.sources) {
      const bool may_repeat = declared.size() == 1 && source.dtype == DType::float32;
      pass(std::array{"x", "y", "z"}.at(declared.size()), source.dtype,
           source.kind == Source::Kind::number
               ? numbers.add(source.number, source.dtype)
               : fmt::format("{}({}{})", may_repeat ? "apart" : "",
                             source.kind == Source::Kind::link ? "v" : "in", source.index));
    }
    for (const int i : {0, 1}) {
      const char* name = i == 0 ? "u_first" : "u_second";
      if (expression.find(name) != std::string::npos)
        pass(name, link.dtype, numbers.add(parameters_of(link)[i], link.dtype));
    }
    const std::string_view type = scalar_type(link.dtype);
    functions +=
        fmt::format("{} link{}({}) {{ return {}; }}\n", type, number, join(declared), expression);
    // Each is rounded where it stands: a compiler would make (1 + y) - y one.
    body += fmt::format("  {0} v{1} = {2}(link{1}({3}));\n", type, number,
                        link.dtype == DType::float32 ? "pinned" : "", join(passed));
  }
  return fmt::format("{}{} chain_lane({}) {{\n{}  return v{};\n}}\n", functions,
                     scalar_type(chain.links.back().dtype), parameters, body,
                     chain.links.size() - 1);
}

/// Gives the GLSL that fetches its block.
std::string bind_operand(Launch& launch, const std::string& name, const Packed& x,
                         const Shape& result, Numbers& numbers) {
  const bool is_aligned = x.shape.elements() == result.elements();
  const Cut* cut = is_aligned ? launch.workspace().cut_behind(x) : nullptr;
  launch.input(name, cut != nullptr ? cut->whole : x);
  if (cut == nullptr) return name + (is_aligned ? "_texel(at.texel)" : "_broadcast(at)");
  const auto origin = collect<std::string>(cut->origin, [&](std::int64_t coordinate) {
    return numbers.add(static_cast<double>(coordinate), DType::int32);
  });
  return fmt::format("{0}_texel({0}_locate({1}, {2} + at.row, {3} + at.column))", name, origin[0],
                     origin[1], origin[2]);
}

}  // namespace

void bind_chain(Launch& launch, const Chain& chain, const std::vector<Packed>& operands,
                const Shape& result, bool follows_product) {
  std::vector<std::string> parameters;
  std::string fetches;
  Numbers numbers;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Packed& x = operands[i];
    parameters.push_back(fmt::format("{} in{}", scalar_type(x.dtype), i));
    if (i == 0 && follows_product) continue;
    fetches += fmt::format("  {} in{} = {};\n", vector_type(x.dtype), i,
                           bind_operand(launch, fmt::format("chained{}", i), x, result, numbers));
  }
  const auto calls = collect<std::string>(std::array{0, 1, 2, 3}, [&](int lane) {
    std::vector<std::string> arguments;
    for (std::size_t i = 0; i < operands.size(); ++i)
      arguments.push_back(fmt::format("in{}[{}]", i, lane));
    return fmt::format("chain_lane({})", join(arguments));
  });
  const std::string lane = lane_function(chain, join(parameters), numbers);
  launch.chain(
      fmt::format("{0}{1}{2} chain(Position at{3}) {{\n{4}  return {2}({5});\n}}\n",
                  numbers.bind(launch), lane, vector_type(chain.links.back().dtype),
                  follows_product ? fmt::format(", {} in0", vector_type(operands[0].dtype)) : "",
                  fetches, join(calls)));
}

Packed run_chain(Workspace& workspace, const Chain& chain, const std::vector<Packed>& operands,
                 const TensorSpec& result) {
  workspace.paths().took("elementwise.chain");
  Launch launch(workspace, "chain");
  bind_chain(launch, chain, operands, result.shape, false);
  return launch.run(result, Role::result);
}

}  // namespace lockstep::gl
