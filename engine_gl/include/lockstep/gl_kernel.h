#pragma once

// Ops of your own, in GLSL. docs/glsl-kernels.md says what a body can use, and how to fuzz it.

#include <lockstep/engine.h>

/// Put it before a kernel's text, on the line where that starts: `{LOCKSTEP_HERE, R"(...)"}`.
#define LOCKSTEP_HERE \
  ::lockstep::SourceLine { __FILE__, __LINE__ }

namespace lockstep {

/// A place in a file.
struct SourceLine {
  std::string file;
  int line = 1;
};

/// GLSL, and where it stands, so that a compile error can point there.
struct Glsl {
  SourceLine start;
  std::string text;
};

/// All that defines an op of your own.
struct GlKernel {
  /// It, the inputs and the attributes must be identifiers that GLSL does not use itself.
  std::string name;
  /// From 1 to 7 operands.
  std::vector<std::string> inputs{"x"};
  /// Numbers and bools, with their defaults. The body sees each as a `float` or `bool` of its name.
  Dict attributes;
  /// The result's shape. It throws InvalidArgument for operands that the op does not take. If it is
  /// left out, the operands broadcast against each other.
  std::function<Shape(const std::vector<Shape>& operands, const Dict& attributes)> shape;
  /// Of the operands and the result.
  DType dtype = DType::float32;
  /// The body defines `vec4 block(Position at)`, for a 2x2 block, and not `float element(Position
  /// at)`.
  bool packed = false;
  Glsl glsl;
};

/// An op that runs on any GL engine, through the same shader compiler as the built-in ones.
class CustomOp {
 public:
  /// Throws InvalidArgument for a bad name or attribute.
  explicit CustomOp(GlKernel kernel);

  /// Runs it on its operands' engine. Throws OpError for an invalid call, Unsupported on another
  /// kind of engine, and InvalidArgument, with the file and line, if the GLSL does not compile.
  Tensor operator()(const std::vector<Tensor>& operands, const Dict& attributes = {}) const;

  /// Its row for an op table, and for the fuzzer.
  operator const Op&() const { return op_; }

 private:
  Op op_;
};

}  // namespace lockstep
