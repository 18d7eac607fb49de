#include <algorithm>
#include <cmath>
#include <set>

#include "fuzz/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

using Renumber = std::function<double(double)>;

/// Listed values are cropped, from the front or from the back; other sources adapt by themselves.
void resize(Input& input, const Shape& shape, bool keep_end) {
  if (shape == input.spec.shape) return;
  if (const auto* listed = std::get_if<HostTensor>(&input.source)) {
    const Operand old(*listed);
    HostTensor cropped({shape, input.spec.dtype});
    std::int64_t flat = 0;
    for_each_index({shape.begin(), shape.end()}, [&](Index at) {
      for (int axis = 0; keep_end && axis < at.rank(); ++axis)
        at[axis] += old.sizes[axis] - shape[axis];
      cropped.set(flat++, old.values.empty() ? 1 : old.at(at));
    });
    input.source = std::move(cropped);
  }
  input.spec.shape = shape;
}

Value renumbered(const Value& value, const Renumber& change) {
  if (value.is<double>()) return change(value.as_number());
  if (!value.is<List>()) return value;
  List items;
  for (const Value& item : value.as_list()) items.push_back(renumbered(item, change));
  return items;
}

Dict changed(const Dict& attributes, const std::function<Value(const Value&)>& change) {
  Dict result;
  for (const auto& [name, value] : attributes) result.set(name, change(value));
  return result;
}

/// Every size of an input, then every number in an attribute.
struct Numbers {
  explicit Numbers(const Case& source) : program(source) {
    for (const Input& input : program.inputs) {
      for (const std::int64_t size : input.spec.shape) values.push_back(static_cast<double>(size));
    }
    sizes = values.size();
    for (const Step& step : program.steps) {
      for (const auto& [name, value] : step.attributes) {
        renumbered(value, [&](double number) { return values.emplace_back(number); });
      }
    }
  }

  /// The case with other numbers in those places. No size may grow, unless it was 0.
  Case with(const std::vector<double>& numbers, bool keep_end = false) const {
    Case edited = program;
    auto next = numbers.begin();
    for (Input& input : edited.inputs) {
      Dims shape(input.spec.shape.rank());
      for (std::int64_t& size : shape) size = static_cast<std::int64_t>(*next++);
      resize(input, shape, keep_end);
    }
    for (Step& step : edited.steps) {
      step.attributes = changed(step.attributes, [&](const Value& value) {
        return renumbered(value, [&](double) { return *next++; });
      });
    }
    return edited;
  }

  const Case& program;
  std::vector<double> values;
  std::size_t sizes = 0;
};

/// Places with equal numbers are often tied by a rule, so they are tried together: all of them,
/// then each alone, each pair, and each three.
std::vector<std::vector<std::size_t>> groups_of(const std::vector<std::size_t>& places) {
  std::vector<std::vector<std::size_t>> groups{places};
  const std::size_t count = places.size();
  for (std::size_t i = 0; count > 1 && i < count; ++i) {
    groups.push_back({places[i]});
    for (std::size_t j = i + 1; count > 2 && count <= 12 && j < count; ++j) {
      groups.push_back({places[i], places[j]});
      for (std::size_t k = j + 1; count > 3 && count <= 7 && k < count; ++k) {
        groups.push_back({places[i], places[j], places[k]});
      }
    }
  }
  return groups;
}

/// Small numbers first, then ever closer ones, of both parities.
std::set<double> smaller_than(double number) {
  std::set<double> smaller{1, 2, 3, number - 2, number - 1};
  for (double gap = std::floor(number / 2); gap > 2; gap = std::floor(gap / 2)) {
    smaller.insert({number - gap, number - gap + 1});
  }
  std::erase_if(smaller, [&](double other) { return other < 1 || other >= number; });
  return smaller;
}

/// A list without its entry for an axis, or, if `of_axes`, a list of axes without that axis.
Value without_axis(const Value& value, int back, int rank, bool of_axes) {
  const auto axis = static_cast<double>(rank - back);
  const auto from_front = [&](double number) { return number < 0 ? number + rank : number; };
  const Renumber closed_up = [&](double number) {
    return from_front(number) - (from_front(number) > axis ? 1 : 0);
  };
  if (!value.is<List>()) return of_axes ? renumbered(value, closed_up) : value;
  List items = value.as_list();
  if (of_axes) {
    std::erase_if(items, [&](const Value& item) {
      return item.is<double>() && from_front(item.as_number()) == axis;
    });
    return renumbered(items, closed_up);
  }
  if (std::ssize(items) == rank) items.erase(items.end() - back);
  return items;
}

void reshape(Input& input, const Shape& shape) {
  input.spec.shape = shape;
  if (auto* listed = std::get_if<HostTensor>(&input.source)) {
    HostTensor flatter(input.spec);
    std::ranges::copy(listed->bytes(), flatter.bytes().begin());
    *listed = std::move(flatter);
  }
}

void drop_axis(Input& input, int back) {
  if (back > input.spec.shape.rank()) return;
  resize(input, input.spec.shape.with(-back, 1), false);
  Dims sizes = input.spec.shape.dims();
  sizes.erase(sizes.end() - back);
  reshape(input, sizes);
}

}  // namespace

Cases fewer_axes(const Subject& subject) {
  const Case& program = subject.program;
  Cases edits;
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    const int rank = program.inputs[i].spec.shape.rank();
    if (rank > 1)
      reshape(edits.emplace_back(program).inputs[i], {program.inputs[i].spec.shape.elements()});
    for (int back = rank; back > 0; --back) {
      Case one = program;
      drop_axis(one.inputs[i], back);
      Case all = program;
      for (Input& input : all.inputs) drop_axis(input, back);
      for (const Case& base : {all, one}) {
        edits.push_back(base);
        for (const bool of_axes : {false, true}) {
          for (Step& step : edits.emplace_back(base).steps) {
            step.attributes = changed(step.attributes, [&](const Value& value) {
              return without_axis(value, back, rank, of_axes);
            });
          }
        }
      }
    }
  }
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    for (const auto& [name, value] : program.steps[i].attributes) {
      const int length = value.is<List>() ? static_cast<int>(value.as_list().size()) : 0;
      for (int back = length; back > 0; --back) {
        edits.emplace_back(program).steps[i].attributes.set(
            name, without_axis(value, back, length, false));
      }
    }
  }
  return edits;
}

Cases smaller_sizes(const Subject& subject) {
  const Numbers numbers(subject.program);
  const bool listed = std::ranges::any_of(subject.program.inputs, [](const Input& input) {
    return std::holds_alternative<HostTensor>(input.source);
  });
  std::map<double, std::vector<std::size_t>, std::greater<>> places;
  for (std::size_t i = 0; i < numbers.values.size(); ++i) {
    if (numbers.values[i] > 1 && numbers.values[i] <= Shape::max_size)
      places[numbers.values[i]].push_back(i);
  }

  Cases edits;
  for (const auto& [number, equal] : places) {
    for (const auto& group : groups_of(equal)) {
      for (const double smaller : smaller_than(number)) {
        std::vector<double> edited = numbers.values;
        for (const std::size_t place : group) edited[place] = smaller;
        edits.push_back(numbers.with(edited));
        if (listed) edits.push_back(numbers.with(edited, true));
      }
    }
  }
  // In a reshape, a -1 frees the sizes of the input to shrink.
  for (std::size_t place = numbers.sizes; place < numbers.values.size(); ++place) {
    for (const double simple : {0, 1, -1}) {
      std::vector<double> edited = numbers.values;
      edited[place] = simple;
      edits.push_back(numbers.with(edited));
    }
  }
  return edits;
}

/// For sizes that are tied without being equal, such as a gradient's and its image's.
Cases smaller_size_pairs(const Subject& subject) {
  const Numbers numbers(subject.program);
  const std::vector<double>& values = numbers.values;
  Cases edits;
  for (std::size_t i = 0; i < numbers.sizes; ++i) {
    for (std::size_t j = 0; j < values.size() && values[i] > 1; ++j) {
      const double half = std::floor(values[i] / 2);
      for (const auto& [first, second] : {std::pair{half, half}, {1, 1}, {1, 2}, {1, 3}}) {
        std::vector<double> edited = values;
        edited[i] -= first;
        edited[j] -= second;
        if (i != j && edited[j] >= 0) edits.push_back(numbers.with(edited));
      }
    }
  }
  return edits;
}

}  // namespace lockstep::fuzz
