#pragma once

// The part of case format 1 that is a graph. docs/case-files.md describes it.

#include <lockstep/graph.h>

#include "common/formats/json_object.h"

namespace lockstep {

constexpr int case_format = 1;

/// A case that another process has admitted may have more elements than a file may, as mapped
/// weights do not count.
enum class SizeLimits : std::uint8_t { checked, waived };

/// The members of a case. Throws InvalidArgument for another format or an unknown key.
JsonObject case_members(const Value& json);
/// An invalid step is kept. A `file` is relative to `folder`. Throws InvalidArgument with the key
/// and the cause.
Graph graph_from_json(const JsonObject& members, const std::string& folder,
                      bool needs_inputs = true, SizeLimits limits = SizeLimits::checked);

/// The values of a tensor's `data` or `file`, in float64.
struct StatedValues {
  StatedValues(const JsonObject& tensor, const std::string& folder);

  Shape shape;
  std::vector<double> values;
};
/// Holds the files under `key` to the limits by their headers, before any is loaded.
void check_file_sizes(const JsonObject& members, std::string_view key, const std::string& folder);

/// Puts an input's values elsewhere and gives the members that say where, or gives none.
using InputFiler = std::function<Dict(const std::string& name, const HostTensor& values)>;
/// Puts large inputs into the folder beside `path`. `number` tells the cases of one file apart.
InputFiler filer_beside(const std::string& path, std::size_t number);
/// A whole case, with the members of `head` before the graph's.
Dict graph_to_json(const Graph& graph, const Dict& head, const InputFiler& filer = {});

/// Throws InvalidArgument for more steps, inputs or elements than a case may have.
void check_size(const Graph& graph);

}  // namespace lockstep
