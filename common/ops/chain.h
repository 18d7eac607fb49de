#pragma once

#include <lockstep/op.h>
#include <lockstep/options.h>

namespace lockstep {

/// Elementwise ops that run as one. Each rounds its result to its dtype, as it would alone.
struct Chain {
  /// Each engine takes a chain of up to so many tensors.
  static constexpr int max_operands = 6;
  static constexpr int max_links = 32;

  /// Where a link gets one of its arguments.
  struct Source {
    enum class Kind : std::uint8_t { operand, link, number };

    static Source operand(int index, DType dtype = DType::float32) {
      return {Kind::operand, dtype, index};
    }
    static Source constant(double number, DType dtype = DType::float32) {
      return {Kind::number, dtype, 0, number};
    }
    bool operator==(const Source&) const = default;

    Kind kind;
    DType dtype;
    int index = 0;
    double number = 0;
  };

  struct Link {
    const Op* op;
    std::vector<Source> sources;
    std::any options;
    DType dtype;
  };

  /// Each gives the source that stands for the link's result.
  Source add(Link link) {
    links.push_back(std::move(link));
    return {Source::Kind::link, links.back().dtype, static_cast<int>(links.size()) - 1};
  }
  Source add(std::string_view op, std::vector<Source> floats, std::any options = NoOptions{}) {
    return add({&builtin_ops().at(op), std::move(floats), std::move(options), DType::float32});
  }

  /// All the links of `next`, whose operands are `given` here.
  Source add(const Chain& next, const std::vector<Source>& given) {
    const int own_links = static_cast<int>(links.size());
    Source last = given.front();
    for (Link link : next.links) {
      for (Source& source : link.sources) {
        if (source.kind == Source::Kind::link) source.index += own_links;
        if (source.kind == Source::Kind::operand) source = given[source.index];
      }
      last = add(std::move(link));
    }
    return last;
  }

  bool empty() const { return links.empty(); }

  /// The last one gives the chain's result.
  std::vector<Link> links;
};

/// The attributes of an elementwise op as two numbers: its `alpha`, or its bounds.
std::array<double, 2> parameters_of(const Chain::Link& link);

}  // namespace lockstep
