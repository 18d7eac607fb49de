#include <zip.h>

#include "common/base/files.h"
#include "common/onnx/input_files.h"

namespace lockstep {
namespace {

using Zip = std::shared_ptr<zip_t>;

ByteStream stream_of_entry(const Zip& zip, zip_uint64_t index) {
  zip_file_t* opened = zip_fopen_index(zip.get(), index, 0);
  require(opened != nullptr, "{}", zip_strerror(zip.get()));
  // The deleter keeps the archive open for as long as its entry is.
  const std::shared_ptr<zip_file_t> entry(opened, [zip](zip_file_t* file) { zip_fclose(file); });
  return stream_from([entry](std::span<char> piece) {
    const zip_int64_t size = zip_fread(entry.get(), piece.data(), piece.size());
    require(size >= 0, "it is damaged");
    return static_cast<std::size_t>(size);
  });
}

}  // namespace

Archive open_npz(const std::string& path) {
  // This tells a file that cannot be read from one that is no archive.
  const bool is_empty = read_start(path, 1).empty();
  zip_t* opened = is_empty ? nullptr : zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  require(opened != nullptr, "this is not a .npz file, or it is cut short");
  const Zip zip(opened, zip_discard);
  const auto room = std::make_shared<std::uint64_t>(INT32_MAX);
  Archive arrays;
  for (zip_stat_t entry; zip_stat_index(zip.get(), arrays.size(), 0, &entry) == 0;) {
    std::string name = entry.name;
    if (name.ends_with(".npy")) name.erase(name.rfind('.'));
    const auto open = [zip, room, index = entry.index] {
      StoredTensor array = open_npy(stream_of_entry(zip, index));
      const std::uint64_t bytes = array.shape.elements() * array.format.size();
      require(bytes <= *room, "the arrays have over 2 GiB, which is the limit");
      *room -= bytes;
      return array;
    };
    require(arrays.emplace(name, open).second, "the array {} is there twice", quote(name));
  }
  return arrays;
}

std::map<std::string, HostTensor> load_npz(const std::string& path) {
  return in_file(path, [&] {
    std::map<std::string, HostTensor> arrays;
    for (const auto& array : open_npz(path))
      arrays.emplace(array.first,
                     within(quote(array.first), [&] { return array.second().decode(); }));
    return arrays;
  });
}

}  // namespace lockstep
