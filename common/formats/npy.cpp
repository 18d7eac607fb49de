#include <lockstep/npy.h>

#include <algorithm>
#include <charconv>

#include "common/base/files.h"
#include "common/formats/npy_header.h"
#include "common/formats/stored_tensor.h"

namespace lockstep {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's code for a type, such as `f4`. It is empty for a type that NumPy lacks.
std::string numpy_code(ElementType type) {
  if (type == ElementType::bfloat16 || type > ElementType::boolean) return "";
  constexpr std::string_view letter_of_kind = "fiub";
  return fmt::format("{}{}", letter_of_kind[static_cast<int>(kind_of(type))], size_of(type));
}

std::string_view take(std::string_view& bytes, std::size_t count) {
  require(count <= bytes.size(), "the file ends inside its header");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header, a Python dict, from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t at = header.find(key);
  require(at != std::string_view::npos, "the header has no '{}'", key);
  const std::string_view rest = skip(header.substr(at + key.size()), "'\" ");
  require(rest.starts_with(':'), "the header's '{}' has no value", key);
  return skip(rest.substr(1), " ");
}

Shape parse_shape(std::string_view text) {
  require(text.starts_with('('), "the header's shape is not a tuple");
  Dims sizes;
  // Python 2 wrote an L after each size.
  for (text = skip(text.substr(1), " "); !text.starts_with(')'); text = skip(text, "L, ")) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), sizes.emplace_back());
    require(error == std::errc(), "the header's shape is not a tuple of sizes");
    text = {end, text.end()};
  }
  return sizes;
}

/// From a type such as '<f4'.
ElementFormat parse_format(std::string_view text) {
  const std::string_view name = text.substr(0, text.find_first_of(",}"));
  if (name.size() >= 5 && name[4] == name[0]) {
    const std::string_view code = name.substr(2, 2);
    const bool big_endian = name[1] == '>';
    // NumPy has no bfloat16, and writes that of ml_dtypes and JAX as two bytes of no type.
    if (code == "V2") return {ElementType::bfloat16, big_endian};
    for (std::size_t i = 0; i < element_types.size(); ++i) {
      if (const auto type = static_cast<ElementType>(i); numpy_code(type) == code)
        return {type, big_endian};
    }
  }
  throw InvalidArgument(fmt::format(
      "the element type {} is not a float, a bool or an integer of up to 64 bits", quote(name)));
}

/// Where Fortran's order has the element of a row-major index.
std::int64_t fortran_position(const Shape& shape, std::int64_t index) {
  std::int64_t position = 0;
  for (int axis = shape.rank(); axis-- > 0; index /= shape[axis])
    position = position * shape[axis] + index % shape[axis];
  return position;
}

/// `data` is all that follows the header.
std::string in_row_major_order(const NpyHeader& header, std::string data) {
  header.format.check_size(data, header.shape);
  if (!header.fortran) return data;
  const int size = header.format.size();
  std::string ordered;
  ordered.reserve(data.size());
  for (std::int64_t i = 0; i < header.shape.elements(); ++i)
    ordered.append(data, fortran_position(header.shape, i) * size, size);
  return ordered;
}

}  // namespace

NpyHeader::NpyHeader(std::string_view file) {
  std::string_view bytes = file;
  require(bytes.starts_with(magic), "this is not a .npy file");
  take(bytes, magic.size());
  const std::uint64_t version = unsigned_from(take(bytes, 2).substr(0, 1));
  require(version >= 1 && version <= 3, ".npy version {} is not one of 1 to 3", version);
  const std::string_view header = take(bytes, unsigned_from(take(bytes, version == 1 ? 2 : 4)));

  data_start = file.size() - bytes.size();
  format = parse_format(value_of(header, "descr"));
  shape = parse_shape(value_of(header, "shape"));
  const std::string_view order = value_of(header, "fortran_order");
  fortran = order.starts_with("True");
  require(fortran || order.starts_with("False"), "the header's fortran_order is not a bool");
}

double NpyHeader::element(std::string_view file, std::int64_t index) const {
  return format.element(file.substr(data_start), fortran ? fortran_position(shape, index) : index);
}

HostTensor decode_npy(std::string_view bytes) {
  const NpyHeader header(bytes);
  const std::string_view data = bytes.substr(header.data_start);
  if (!header.fortran) return header.format.decode(data, header.shape);
  return header.format.decode(in_row_major_order(header, std::string(data)), header.shape);
}

StoredTensor open_npy(const ByteStream& stream) {
  const std::string start = stream(NpyHeader::max_bytes);
  const NpyHeader header(start);
  const auto read_data = [stream, header, first = start.substr(header.data_start)] {
    const std::size_t size = header.shape.elements() * header.format.size();
    std::string data = stream(size - std::min(size, first.size())).insert(0, first);
    require(stream(1).empty(), "the shape {} needs {} bytes of data, but the file has more",
            to_string(header.shape), size);
    return in_row_major_order(header, std::move(data));
  };
  return {header.format, header.shape, read_data};
}

std::string encode_npy(const HostTensor& tensor) {
  return encode_npy_as(tensor, type_for(tensor.dtype()));
}

std::string encode_npy_as(const HostTensor& tensor, ElementType type) {
  const ElementFormat format{!numpy_code(type).empty() ? type : type_for(dtype_for(type))};
  const std::string descr = (format.size() == 1 ? '|' : '<') + numpy_code(format.type);
  std::vector<std::string> sizes;
  for (const std::int64_t size : tensor.shape()) sizes.push_back(std::to_string(size));
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   descr, join(sizes), sizes.size() == 1 ? "," : "");
  // The data starts at a multiple of 64 bytes.
  constexpr std::size_t preamble = magic.size() + 4;
  header.append(63 - (preamble + header.size()) % 64, ' ').push_back('\n');

  std::string bytes(magic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  return bytes.append(header).append(format.encode(tensor));
}

HostTensor load_npy(const std::string& path) { return decode_file(path, decode_npy); }

void save_npy(const std::string& path, const HostTensor& tensor) {
  write_file(path, encode_npy(tensor));
}

}  // namespace lockstep
