#include "fuzz/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

using Renumber = std::function<double(double)>;

/// Listed values are cropped, from the front or from the back; other sources adapt by themselves.
void resize(Input& input, const Shape& shape, bool keep_end) {
  if (shape == input.spec.shape) return;
  if (auto* listed = std::get_if<Listed>(&input.source))
    *listed = cropped(**listed, shape, keep_end);
  input.spec.shape = shape;
}

Value renumbered(const Value& value, const Renumber& change) {
  if (value.is<double>()) return change(value.as_number());
  if (!value.is<List>()) return value;
  return collect<Value>(value.as_list(),
                        [&](const Value& item) { return renumbered(item, change); });
}

Dict changed(const Dict& attributes, const std::function<Value(const Value&)>& change) {
  Dict result;
  for (const auto& [name, value] : attributes) result.set(name, change(value));
  return result;
}

/// Every size of an input, then every number in an attribute.
struct Numbers {
  explicit Numbers(const CaseParts& parts) {
    for (const Input& input : parts.inputs)
      values.insert(values.end(), input.spec.shape.begin(), input.spec.shape.end());
    sizes = values.size();
    for (const Step& step : parts.steps) {
      for (const auto& [name, value] : step.attributes) {
        renumbered(value, [&](double number) { return values.emplace_back(number); });
      }
    }
  }

  /// Where each one stands that could be a size, the largest first.
  std::map<double, std::vector<std::size_t>, std::greater<>> places() const {
    std::map<double, std::vector<std::size_t>, std::greater<>> found;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i] > 1 && values[i] <= Shape::max_size) found[values[i]].push_back(i);
    }
    return found;
  }

  std::vector<double> values;
  std::size_t sizes = 0;
};

/// Puts other numbers in some of those places. No size may grow, unless it was 0.
Edit with_numbers(const std::map<std::size_t, double>& numbers, bool keep_end = false) {
  return [=](CaseParts& parts) {
    std::size_t place = 0;
    const Renumber next = [&](double old) {
      return numbers.contains(place++) ? numbers.at(place - 1) : old;
    };
    for (Input& input : parts.inputs) {
      Dims shape = input.spec.shape.dims();
      for (std::int64_t& size : shape)
        size = static_cast<std::int64_t>(next(static_cast<double>(size)));
      resize(input, shape, keep_end);
    }
    for (Step& step : parts.steps)
      step.attributes =
          changed(step.attributes, [&](const Value& value) { return renumbered(value, next); });
  };
}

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

/// Small numbers first, then ever closer ones, of both parities. Some keep the remainder by a block
/// size, which a fault in a loop's tail needs.
std::set<double> smaller_than(double number) {
  std::set<double> smaller{1, 2, 3, 4, 8, number - 2, number - 1};
  for (double gap = std::floor(number / 2); gap > 2; gap = std::floor(gap / 2)) {
    smaller.insert({number - gap, number - gap + 1});
  }
  constexpr double least_block = 8;
  const auto tail = [&](double block) { return std::fmod(number - 1, block) + 1; };
  for (int blocks = 0; blocks < 8; ++blocks)
    smaller.insert(tail(least_block) + blocks * least_block);
  for (double block = least_block; block < number; block *= 2)
    smaller.insert({tail(block), number - block});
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
  if (auto* listed = std::get_if<Listed>(&input.source)) *listed = with_shape(**listed, shape);
}

void drop_axis(Input& input, int back) {
  if (back > input.spec.shape.rank()) return;
  resize(input, input.spec.shape.with(-back, 1), false);
  Dims sizes = input.spec.shape.dims();
  sizes.erase(sizes.end() - back);
  reshape(input, sizes);
}

/// Drops an axis of one input or of all, and from the attributes as `of_axes` says, if it does.
Edit axis_edit(std::size_t input, int back, bool of_all, std::optional<bool> of_axes) {
  return [=](CaseParts& parts) {
    const int rank = parts.inputs[input].spec.shape.rank();
    for (Input& each : parts.inputs) {
      if (of_all || &each == &parts.inputs[input]) drop_axis(each, back);
    }
    for (Step& step : parts.steps) {
      step.attributes = changed(step.attributes, [&](const Value& value) {
        return of_axes ? without_axis(value, back, rank, *of_axes) : value;
      });
    }
  };
}

}  // namespace

Listed cropped(const HostTensor& tensor, const Shape& shape, bool keep_end) {
  const Index sizes(tensor.shape().begin(), tensor.shape().end());
  auto part = std::make_shared<HostTensor>(TensorSpec{shape, tensor.dtype()});
  std::int64_t flat = 0;
  for_each_index({shape.begin(), shape.end()}, [&](Index at) {
    for (int axis = 0; keep_end && axis < at.rank(); ++axis) at[axis] += sizes[axis] - shape[axis];
    part->set(flat++, tensor.elements() == 0 ? 1 : tensor.at(flat_index(at, sizes)));
  });
  return part;
}

Listed with_shape(const HostTensor& tensor, const Shape& shape) {
  auto same = std::make_shared<HostTensor>(TensorSpec{shape, tensor.dtype()});
  std::ranges::copy(tensor.bytes(), same->bytes().begin());
  return same;
}

Edits fewer_axes(const CaseParts& parts) {
  Edits edits;
  for (std::size_t i = 0; i < parts.inputs.size(); ++i) {
    const Shape& shape = parts.inputs[i].spec.shape;
    if (shape.rank() > 1)
      edits.emplace_back([=](CaseParts& copy) { reshape(copy.inputs[i], {shape.elements()}); });
    for (int back = shape.rank(); back > 0; --back) {
      for (const bool of_all : {true, false}) {
        for (const std::optional<bool> of_axes : {std::optional<bool>(), {false}, {true}})
          edits.push_back(axis_edit(i, back, of_all, of_axes));
      }
    }
  }
  for (std::size_t i = 0; i < parts.steps.size(); ++i) {
    for (const Dict::Entry& attribute : parts.steps[i].attributes) {
      const Value& value = attribute.second;
      const int length = value.is<List>() ? static_cast<int>(value.as_list().size()) : 0;
      for (int back = length; back > 0; --back) {
        edits.emplace_back([=](CaseParts& copy) {
          copy.steps[i].attributes.set(attribute.first, without_axis(value, back, length, false));
        });
      }
    }
  }
  return edits;
}

Edits bold_cuts(const CaseParts& parts) {
  constexpr std::int64_t large = 1 << 14;
  if (std::ranges::none_of(parts.inputs,
                           [](const Input& input) { return input.spec.shape.elements() > large; }))
    return {};
  const auto places = Numbers(parts).places();
  Edits edits;
  for (const double divisor : {1 << 16, 1 << 12, 1 << 8, 16, 4, 2}) {
    for (const auto& [number, equal] : places) {
      if (number < divisor) break;
      // Its parity may matter.
      const double cut = std::floor(number / divisor / 2) * 2 + (std::fmod(number, 2) == 0 ? 2 : 1);
      std::map<std::size_t, double> edited;
      for (const std::size_t place : equal) edited[place] = cut;
      edits.push_back(with_numbers(edited));
    }
  }
  return edits;
}

Edits smaller_sizes(const CaseParts& parts) {
  const Numbers numbers(parts);
  const bool listed = std::ranges::any_of(parts.inputs, [](const Input& input) {
    return std::holds_alternative<Listed>(input.source);
  });

  Edits edits;
  for (const auto& [number, equal] : numbers.places()) {
    for (const auto& group : groups_of(equal)) {
      for (const double smaller : smaller_than(number)) {
        std::map<std::size_t, double> edited;
        for (const std::size_t place : group) edited[place] = smaller;
        edits.push_back(with_numbers(edited));
        if (listed) edits.push_back(with_numbers(edited, true));
      }
    }
  }
  // In a reshape, a -1 frees the sizes of the input to shrink.
  for (std::size_t place = numbers.sizes; place < numbers.values.size(); ++place) {
    for (const double simple : {0, 1, -1}) edits.push_back(with_numbers({{place, simple}}));
  }
  return edits;
}

/// For sizes that are tied without being equal, such as a gradient's and its image's.
Edits smaller_size_pairs(const CaseParts& parts) {
  const Numbers numbers(parts);
  const std::vector<double>& values = numbers.values;
  Edits edits;
  for (std::size_t i = 0; i < numbers.sizes; ++i) {
    for (std::size_t j = 0; j < values.size() && values[i] > 1; ++j) {
      const double half = std::floor(values[i] / 2);
      for (const auto& [first, second] : {std::pair{half, half}, {1, 1}, {1, 2}, {1, 3}}) {
        if (i != j && values[j] >= second)
          edits.push_back(with_numbers({{i, values[i] - first}, {j, values[j] - second}}));
      }
    }
  }
  return edits;
}

}  // namespace lockstep::fuzz
