#pragma once

#include <list>
#include <unordered_map>

#include "engine_gl/device/program.h"

namespace lockstep::gl {

/// Programs by the spec of their source. When full, it drops the one used longest ago.
class ProgramCache {
 public:
  /// A program holds 1 to 2 MB on llvmpipe; and takes a millisecond to load from the disk.
  static constexpr std::size_t default_capacity = 280;

  ProgramCache(Context& context, ProgramStore store, std::size_t capacity = default_capacity)
      : context_(context), store_(std::move(store)), capacity_(capacity) {}

  std::shared_ptr<const Program> get(const ShaderSpec& spec);

  std::vector<const ShaderSpec*> specs() const;
  std::size_t size() const { return entries_.size(); }
  std::int64_t compiled() const { return compiled_; }

 private:
  struct Entry {
    ShaderSpec spec;
    std::shared_ptr<const Program> program;
  };

  Context& context_;
  ProgramStore store_;
  std::size_t capacity_;
  std::int64_t compiled_ = 0;
  /// The most recently used first.
  std::list<Entry> entries_;
  std::unordered_map<ShaderSpec, std::list<Entry>::iterator, ShaderSpecHash> positions_;
};

}  // namespace lockstep::gl
