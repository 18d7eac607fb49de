#include "common/base/text.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {

std::string escaped(std::string_view text) {
  const std::string shown = printable(text);
  std::string safe;
  for (std::string_view rest = shown; !rest.empty();) {
    // U+FFFE and U+FFFF are good UTF-8, but no XML parser takes them.
    const bool banned = rest.starts_with("\xef\xbf\xbe") || rest.starts_with("\xef\xbf\xbf");
    const bool markup = std::string_view("<>&\"'").find(rest[0]) != std::string_view::npos;
    safe += banned   ? "&#xfffd;"
            : markup ? fmt::format("&#{};", int{rest[0]})
                     : std::string(1, rest[0]);
    rest.remove_prefix(banned ? 3 : 1);
  }
  return safe;
}

std::string escaped_lines(std::string_view text) {
  std::string lines;
  for (const std::string_view line : lines_of(text)) lines += escaped(line) + "\n";
  return lines;
}

}  // namespace lockstep::fuzz
