#include "common/tensor/read_only.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/base/at_exit.h"

namespace lockstep {
namespace {

// A process has about 65,000 mappings, so small tensors get none.
constexpr std::int64_t least_mapped_bytes = 64 << 10;

/// The deleter of a tensor's shared bytes.
struct Pages {
  void operator()(const std::byte* /*bytes*/) const { munmap(start, length); }

  void* start;
  std::size_t length;
  std::optional<FilePlace> place;
};

/// Null unless the tensor is mapped from a file. They live as long as the tensor does.
const Pages* file_pages_of(const HostTensor& tensor) {
  const Pages* pages = std::get_deleter<Pages>(tensor.shared_bytes());
  return pages != nullptr && pages->place ? pages : nullptr;
}

}  // namespace

std::optional<HostTensor> map_tensor(const TensorSpec& spec, const FilePlace& place) {
  if (spec.bytes() < least_mapped_bytes || place.offset < 0 ||
      place.offset % size_of(spec.dtype) != 0)
    return std::nullopt;
  std::error_code error;
  const FilePlace absolute{std::filesystem::absolute(place.path, error), place.offset};
  const int file = open(absolute.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  const AtExit close_file([file] { close(file); });
  // To read a page beyond the file's end would kill the process.
  struct stat status {};
  if (fstat(file, &status) != 0 || place.offset > status.st_size - spec.bytes())
    return std::nullopt;

  const std::int64_t lead = place.offset % getpagesize();
  const std::size_t length = lead + spec.bytes();
  void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file, place.offset - lead);
  if (start == MAP_FAILED) return std::nullopt;
  return HostTensor::sharing(
      spec, {static_cast<const std::byte*>(start) + lead, Pages{start, length, absolute}});
}

std::optional<FilePlace> file_place_of(const HostTensor& tensor) {
  const Pages* pages = file_pages_of(tensor);
  return pages != nullptr ? pages->place : std::nullopt;
}

void drop_pages(const HostTensor& tensor) {
  if (const Pages* pages = file_pages_of(tensor))
    madvise(pages->start, pages->length, MADV_DONTNEED);
}

HostTensor read_only_tensor(const TensorSpec& spec, const std::function<void(std::byte*)>& fill) {
  if (spec.bytes() < least_mapped_bytes) {
    HostTensor small(spec);
    fill(small.bytes().data());
    return small;
  }
  const std::size_t length = spec.bytes();
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<std::byte> bytes(static_cast<std::byte*>(start), Pages{start, length});
  madvise(start, length, MADV_HUGEPAGE);  // That spares most of the page faults.
  fill(bytes.get());
  if (mprotect(start, length, PROT_READ) != 0) throw std::bad_alloc();
  return HostTensor::sharing(spec, bytes);
}

std::shared_ptr<const HostTensor> read_only(std::shared_ptr<const HostTensor> tensor) {
  if (tensor->spec().bytes() < least_mapped_bytes || tensor->shared_bytes()) return tensor;
  return std::make_shared<const HostTensor>(read_only_tensor(
      tensor->spec(), [&](std::byte* into) { std::ranges::copy(tensor->bytes(), into); }));
}

}  // namespace lockstep
