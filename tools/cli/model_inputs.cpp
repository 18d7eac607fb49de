#include <charconv>
#include <filesystem>

#include "common/base/files.h"
#include "common/onnx/input_files.h"
#include "tools/cli/models.h"
#include "tools/cli/output.h"

namespace lockstep::cli {
namespace {

/// `NAME=VALUE`, or a bare value. An input's name and a path may both have an `=` in them.
struct Assignment {
  Assignment(const std::string& word, const std::vector<Port>& ports) : value(word) {
    for (const Port& each : ports) {
      if (word.starts_with(each.name + "=") &&
          (port == nullptr || each.name.size() > port->name.size()))
        port = &each;
    }
    if (port != nullptr) value.erase(0, port->name.size() + 1);
    std::error_code ignored;
    if (port == nullptr && word.find('=') != std::string::npos &&
        !std::filesystem::exists(word, ignored))
      throw InvalidArgument(
          unknown_name("input", word.substr(0, word.find('=')), ports, &Port::name));
  }

  const Port& port_among(const std::vector<Port>& ports) const {
    require(port != nullptr || ports.size() == 1,
            "the model has {} inputs, so {} needs NAME= in front", ports.size(), quote(value));
    return port != nullptr ? *port : ports[0];
  }

  const Port* port = nullptr;
  std::string value;
};

Shape shape_from(const std::string& text) {
  Dims sizes;
  const char* end = text.data() + text.size();
  for (const char* next = text.data(); next < end; ++next) {
    const auto parsed = std::from_chars(next, end, sizes.emplace_back());
    next = parsed.ptr;
    require(parsed.ec == std::errc() && (next == end || *next == ',' || *next == 'x'),
            "--shape takes NAME=SIZE,SIZE,..., not {}", quote(text));
  }
  return sizes;
}

HostTensor picture_for(const Port& port, const std::string& path, const ModelOptions& given) {
  const auto size_of_axis = [&](int axis) {
    const bool exists = port.axes && std::ssize(*port.axes) >= -axis;
    return exists ? port.axes->end()[axis].size.value_or(0) : 0;
  };
  const auto could_be_channels = [&](int axis) {
    return size_of_axis(axis) > 0 && size_of_axis(axis) <= 4;
  };
  const bool is_interleaved = given.layout.empty() ? could_be_channels(-1) && !could_be_channels(-3)
                                                   : given.layout == "nhwc";
  const bool takes_floats = dtype_for(port.type) == DType::float32;
  const bool takes_bytes = port.type == ElementType::uint8 || port.type == ElementType::int8;
  PictureOptions options{.bgr = given.bgr,
                         .layout = is_interleaved ? Layout::nhwc : Layout::nchw,
                         .keeps_range = !takes_floats && !takes_bytes};
  const int channels_axis = is_interleaved ? -1 : -3;
  if (could_be_channels(channels_axis))
    options.channels = static_cast<int>(size_of_axis(channels_axis));
  const Pair declared{size_of_axis(is_interleaved ? -3 : -2),
                      size_of_axis(is_interleaved ? -2 : -1)};
  if (declared[0] > 0 && declared[1] > 0) options.size = declared;
  if (!given.resize.empty()) options.size = {given.resize.front(), given.resize.back()};
  if (!given.mean.empty()) options.mean = given.mean;
  if (!takes_floats) options.scale = {1};
  if (!given.scale.empty()) options.scale = given.scale;
  // The command line has these as R,G,B, and the library in the order of the result.
  for (std::vector<double>* list : {&options.mean, &options.scale}) {
    if (given.bgr && list->size() >= 3) std::swap((*list)[0], (*list)[2]);
  }

  const HostTensor picture = load_picture(path, options);
  Dims shape = picture.shape();
  if (port.axes && port.axes->size() == 3) shape.erase(shape.begin());
  HostTensor fitted({shape, dtype_for(port.type)});
  for (std::int64_t i = 0; i < fitted.elements(); ++i)
    fitted.set(i, takes_floats ? picture.at(i) : std::round(picture.at(i)));
  return fitted;
}

/// By the names of the inputs that they are for. An archive's other tensors, such as outputs and
/// labels, are never read.
std::map<std::string, Graph::Input> tensors_in_archive(const Archive& archive,
                                                       const Assignment& file,
                                                       const std::vector<Port>& all,
                                                       const std::vector<Port>& needed) {
  std::map<std::string, Graph::Input> tensors;
  const auto take = [&](const Port& port, const std::string& name) {
    tensors[port.name] = within(quote(name), [&] { return read_input(archive.at(name)(), port); });
  };
  for (const Port& port : all) {
    if (archive.contains(port.name) && (file.port == nullptr || file.port == &port))
      take(port, port.name);
  }
  if (tensors.empty() && archive.size() == 1 && (file.port != nullptr || needed.size() == 1))
    take(file.port_among(needed), archive.begin()->first);
  require(!tensors.empty(), "it has no tensor with the name of the input");
  return tensors;
}

bool is_picture(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

std::map<std::string, Graph::Input> tensors_in(const std::string& word,
                                               const std::vector<Port>& all,
                                               const std::vector<Port>& needed,
                                               const ModelOptions& options) {
  const Assignment file(word, all);
  const std::string& path = file.value;
  const std::string extension = extension_of(path);
  if (extension == ".npz" || extension == ".safetensors") {
    return in_file(path, [&] {
      return tensors_in_archive(extension == ".npz" ? open_npz(path) : open_safetensors(path), file,
                                all, needed);
    });
  }
  const Port& port = file.port_among(needed);
  if (is_picture(path))
    return {{port.name, Graph::Input::holding(port.name, picture_for(port, path, options))}};
  if (extension == ".pb")
    return {{port.name, Graph::Input::holding(port.name, load_onnx_tensor(path))}};
  return {
      {port.name, in_file(path, [&] { return read_input(open_npy(stream_of_file(path)), port); })}};
}

/// Hidden files, labels and notes are passed over.
std::set<std::string> sample_files_in(const std::string& folder) {
  constexpr std::array extensions{".npy", ".npz", ".safetensors", ".pb", ".png", ".jpg", ".jpeg"};
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with('.') &&
        std::ranges::count(extensions, extension_of(entry.path())) > 0)
      files.insert(entry.path());
  }
  require(!files.empty(), "{} has no file of the kinds {}", printable(folder), join(extensions));
  return files;
}

std::string shape_option_for(const Port& port) {
  const auto size = [](const Port::Axis& axis) { return std::to_string(axis.size.value_or(1)); };
  const std::string sizes = port.axes ? join(collect<std::string>(*port.axes, size), ",") : "1";
  return "--shape " + shell_word(port.name + "=" + sizes);
}

/// The names of the inputs' dynamic axes.
std::set<std::string> axis_names_in(const std::vector<Port>& ports) {
  std::set<std::string> names;
  for (const Port& port : ports) {
    for (const Port::Axis& axis : port.axes.value_or(std::vector<Port::Axis>())) {
      if (!axis.size && !axis.name.empty()) names.insert(axis.name);
    }
  }
  return names;
}

/// What the --shape options say.
struct StatedShapes {
  StatedShapes(const std::vector<std::string>& words, const std::vector<Port>& ports) {
    const std::set<std::string> axis_names = axis_names_in(ports);
    for (const std::string& word : words) {
      const std::size_t equals = word.rfind('=');
      const std::string name = word.substr(0, equals);
      if (equals == std::string::npos || std::ranges::count(ports, name, &Port::name) > 0) {
        const Assignment shape(word, ports);
        of_inputs[shape.port_among(ports).name] = shape_from(shape.value);
        continue;
      }
      if (!axis_names.contains(name)) {
        throw InvalidArgument(
            unknown_name("input", name, ports, &Port::name) +
            (axis_names.empty() ? "" : "; the named axes are " + printable(join(axis_names))));
      }
      const Shape size = shape_from(word.substr(equals + 1));
      require(size.rank() == 1, "{} is an axis, so --shape gives it one size, not {}", quote(name),
              quote(word.substr(equals + 1)));
      require(of_axes.try_emplace(name, size[0]).first->second == size[0],
              "--shape gives the axis {} two sizes", quote(name));
    }
  }

  /// The port with the stated size on each of its named axes.
  Port bound(Port port) const {
    for (std::size_t i = 0; port.axes && i < port.axes->size(); ++i) {
      Port::Axis& axis = (*port.axes)[i];
      if (!axis.size && of_axes.contains(axis.name)) axis.size = of_axes.at(axis.name);
    }
    return port;
  }

  /// Throws InvalidArgument if an input's own shape has another size on a named axis.
  void check_axes(const Port& port, const Shape& shape) const {
    if (!port.axes || std::ssize(*port.axes) != shape.rank()) return;  // The import refuses that.
    for (int i = 0; const Port::Axis& axis : *port.axes) {
      const std::int64_t size = shape[i++];
      if (axis.size || !of_axes.contains(axis.name)) continue;
      require(size == of_axes.at(axis.name),
              "--shape gives the axis {} the size {}, but the input {} has {} there",
              quote(axis.name), of_axes.at(axis.name), quote(port.name), size);
    }
  }

  std::map<std::string, Shape> of_inputs;
  std::map<std::string, std::int64_t> of_axes;
};

/// The options that would give these inputs their shapes. Several inputs mostly share a few axes.
std::string shape_options_for(const std::vector<Port>& open, const std::vector<Port>& all) {
  const auto can_be_bound = [&](const Port::Axis& axis) {
    return axis.size ||
           (!axis.name.empty() && std::ranges::count(all, axis.name, &Port::name) == 0);
  };
  std::vector<Port> by_axes;
  std::vector<std::string> options;
  for (const Port& port : open) {
    if (open.size() > 1 && port.axes && std::ranges::all_of(*port.axes, can_be_bound)) {
      by_axes.push_back(port);
    } else {
      options.push_back(shape_option_for(port));
    }
  }
  for (const std::string& name : axis_names_in(by_axes))
    options.push_back("--shape " + shell_word(name + "=1"));
  return join(options, " ");
}

/// Integers are 0 or 1, which suits an index, a mask and a token alike.
Graph::Input random_input(const Port& port, const Shape& shape, std::int64_t seed) {
  const DType dtype = dtype_for(port.type);
  return {port.name, {shape, dtype}, Graph::Random{seed, dtype == DType::float32 ? -1.0 : 0.0, 1}};
}

}  // namespace

std::vector<Graph::Input> ModelOptions::inputs_in_files(const std::vector<Port>& all,
                                                        const std::vector<Port>& needed) const {
  std::vector<Graph::Input> inputs;
  for (const std::string& word : files) {
    for (auto& [name, values] : tensors_in(word, all, needed, *this)) {
      require(std::ranges::count(inputs, name, &Graph::Input::name) == 0,
              "the input {} is given twice", quote(name));
      inputs.push_back(std::move(values));
    }
  }
  return inputs;
}

std::vector<std::string> ModelOptions::paths(const std::vector<Port>& ports) const {
  return collect<std::string>(
      files, [&](const std::string& word) { return Assignment(word, ports).value; });
}

std::vector<ModelOptions> ModelOptions::samples(const std::vector<Port>& ports) const {
  std::vector<ModelOptions> all;
  for (std::size_t position = 0; position < files.size(); ++position) {
    const Assignment given(files[position], ports);
    std::error_code ignored;
    if (!std::filesystem::is_directory(given.value, ignored)) continue;
    const std::set<std::string> found = sample_files_in(given.value);
    require(all.empty() || all.size() == found.size(),
            "{} has {} samples, but an earlier folder has {}", printable(given.value), found.size(),
            all.size());
    all.resize(found.size(), *this);
    for (auto sample = all.begin(); const std::string& file : found)
      (sample++)->files[position] = (given.port != nullptr ? given.port->name + "=" : "") + file;
  }
  return all.empty() ? std::vector{*this} : all;
}

std::vector<Graph::Input> ModelOptions::inputs_for(const Model& model) const {
  require(seed >= 0 && seed < std::int64_t{1} << 52, "--seed must be from 0 to 2^52 - 1");
  const std::vector<Port> ports = model.inputs();
  std::vector<Graph::Input> inputs = inputs_in_files(model.all_inputs(), ports);
  const auto is_given = [&](const std::string& name) {
    return std::ranges::count(inputs, name, &Graph::Input::name) > 0;
  };

  require((resize.empty() && mean.empty() && scale.empty() && layout.empty() && !bgr) ||
              std::ranges::any_of(paths(model.all_inputs()), is_picture),
          "--resize, --pixel-mean, --pixel-scale, --layout and --bgr are for a picture, and no "
          "--input is one");

  const StatedShapes stated(shapes, ports);
  for (const auto& [name, shape] : stated.of_inputs) {
    require(!is_given(name), "the input {} has its shape from its file, so it takes no --shape",
            quote(name));
  }

  std::vector<std::string> random;
  std::vector<Port> open;
  for (const Port& port : ports) {
    if (!is_given(port.name)) {
      const std::optional<Shape> shape = stated.of_inputs.contains(port.name)
                                             ? stated.of_inputs.at(port.name)
                                             : stated.bound(port).fixed_shape();
      if (!shape) {
        open.push_back(stated.bound(port));
        continue;
      }
      inputs.push_back(random_input(port, *shape, seed + std::ssize(random)));
      random.push_back(quote(port.name));
    }
    stated.check_axes(port, std::ranges::find(inputs, port.name, &Graph::Input::name)->spec.shape);
  }
  const auto describe = [](const Port& port) {
    return quote(port.name) + " is " + to_string(port);
  };
  require(open.empty(),
          "some input sizes are not fixed: {}; give --input, or the sizes that you want, as in: {}",
          printable(join(collect<std::string>(open, describe), ", ")),
          printable(shape_options_for(open, ports)));
  if (!random.empty())
    complain(std::array{fmt::format("note: with no --input, {} gets random values of --seed {}",
                                    join(random), seed)});
  return inputs;
}

}  // namespace lockstep::cli
