#pragma once

#include <span>

#include <lockstep/error.h>

#include "engine_gl/compiler/shader_compiler.h"
#include "engine_gl/device/object.h"
#include "engine_gl/device/program_store.h"

namespace lockstep::gl {

/// The driver would not compile or link a program. The context stays usable.
class BuildError : public DeviceError {
 public:
  BuildError(std::string_view name, const std::string& drivers_log)
      : DeviceError("the driver cannot build " + std::string(name) + ": " + drivers_log),
        log(drivers_log) {}

  std::string log;
};

/// Writes its source, and last its weight, into a folder. Throws FileError.
void dump_shader(const ShaderSpec& spec, const std::string& folder);

struct Shader {
  Object::Kind kind;
  std::string source;
};

/// Throws BuildError.
void link_program(Context& context, const Object& program, const std::vector<Shader>& shaders,
                  std::string_view name);

/// A linked program. Input `i` of its spec reads texture unit `i`.
class Program {
 public:
  /// Throws BuildError.
  Program(Context& context, const ShaderSpec& spec, ProgramStore& store);

  /// One for each uniform that it reads.
  using Values = std::vector<std::array<std::int32_t, 4>>;

  /// Throws if one is missing, so that none can be left over from an earlier draw.
  Values values_of(std::span<const Uniform> uniforms) const;
  /// Makes it the current program.
  void use(const Values& values) const;

  bool is_compute() const { return compute_; }
  int work_group_rows() const { return work_group_rows_; }
  /// The location of the uniform that holds the part of the target to compute.
  GLint region_location() const { return region_location_; }

 private:
  bool load(const std::optional<ProgramBinary>& binary);
  void build(const ShaderSpec& spec, const std::string& source);
  ProgramBinary binary() const;
  void find_slots();

  Context& context_;
  Object object_;
  bool compute_;
  int work_group_rows_;
  GLint region_location_ = -1;
  std::vector<ActiveUniform> slots_;
  /// Where each slot's uniform stood in the last draw, as it mostly does in the next.
  mutable std::vector<std::size_t> places_;
};

}  // namespace lockstep::gl
