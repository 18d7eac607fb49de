// What a reader of the HTML reports must find in them.

#include "fuzz/report/devices.h"
#include "fuzz/report/plot.h"
#include "fuzz/tests/support.h"

namespace lockstep::test {
namespace {

using namespace fuzz;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string banner_in(const std::string& html) {
  const std::size_t start = html.find("<header");
  return html.substr(start, html.find("</header>") - start);
}

TEST(Html, AHeatMapSaysWhichElementsItShows) {
  HeatMap map{{2, 3, 1001}};
  map.add({1, 1, 1000}, 2000);
  EXPECT_THAT(heat_map_html(map, true),
              AllOf(HasSubstr("[1, 0:3, 954:1001]"), HasSubstr(">962</text>")));
  HeatMap scalar;
  scalar.add({}, 2);
  EXPECT_THAT(heat_map_html(scalar, false), AllOf(HasSubstr("a scalar"), Not(HasSubstr("<text"))));
}

TEST(Html, APlotDrawsALoneValueAsADotAndNanAlongTheTop) {
  const std::array values{1.0, 0.0, std::nan(""), 1.0};
  EXPECT_THAT(Plot(4, -1, 1).line("bar", "error", values).html("Errors", "culprits"),
              AllOf(HasSubstr(R"(class="dots" d="M12.50 110.0h0")"),
                    HasSubstr(R"(class="series" d="M62.50 0.0h0L87.50 110.0h0")"),
                    Not(HasSubstr("culprits"))));
}

TEST(Html, AComparisonNamesTheDeviceThatDriftedAndShowsTheDrift) {
  Record record;
  record.findings = {{.kind = Fault::drift, .replay = "lockstep check <a>"}};
  record.changes = {{.kind = Change::Kind::drift, .name = "<a>", .message = "the error grew"}};
  const std::vector<NamedRecord> devices{{"<phone>", record}};
  const std::string html = devices_page(devices);
  EXPECT_THAT(banner_in(html), HasSubstr(escaped("failed: <phone>")));
  EXPECT_THAT(html, AllOf(HasSubstr("the error grew"), HasSubstr(escaped("lockstep check <a>")),
                          Not(HasSubstr("<a>")), Not(HasSubstr("<phone>"))));
}

TEST(Html, APrecisionThatAnEngineRefutesIsNotShownAsAPass) {
  PrecisionRecord record{.tolerance = 0.01, .verified_error = 0.001};
  EXPECT_THAT(banner_in(html_page(record)), HasSubstr(R"(<header class="good">)"));
  record.verified_error = 0.5;
  EXPECT_THAT(banner_in(html_page(record)), HasSubstr(R"(<header class="bad">)"));
}

}  // namespace
}  // namespace lockstep::test
