#include <cmath>
#include <set>

#include "common/base/text.h"
#include "fuzz/report/plot.h"

namespace lockstep::fuzz {
namespace {

using Facts = std::vector<std::pair<std::string, std::string>>;

std::string error_text(double error) {
  return std::isfinite(error) ? rough_number(error) : "not finite";
}

std::string saving_text(const Footprint& bytes) {
  return fmt::format("{} become {}", bytes_text(bytes.float32), bytes_text(bytes.mixed));
}

std::string verdict_of(const PrecisionRecord& record) {
  const std::size_t kept = record.keep_float32.size();
  const auto all = std::ranges::count(record.nodes, false, &NodePrecision::is_fixed);
  return kept == 0 ? fmt::format("all {} nodes can be {}", all, name_of(record.format))
                   : fmt::format("keep {} of {} nodes in float32", kept, all);
}

std::string range_text(const std::optional<ValueRange>& range) {
  return range ? rough_number(range->low) + " to " + rough_number(range->high) : "";
}

/// Every integer input is listed, since its range is the likeliest to fall short of the real one.
void add_what_was_tried(Facts& facts, const PrecisionRecord& record) {
  constexpr int most_floats = 3;
  facts.emplace_back(
      "tried on", fmt::format("{} and {}, at no other shapes", count_text(record.samples, "sample"),
                              count_text(std::ssize(record.variations), "variation")));
  int floats = 0;
  for (const TriedInput& input : record.inputs) {
    if (!input.values || (input.is_float && ++floats > most_floats)) continue;
    facts.emplace_back("", fmt::format("{} from {}{}", quote(input.name), range_text(input.values),
                                       input.is_varied ? "" : ", only as given"));
  }
  if (floats > most_floats)
    facts.emplace_back("", fmt::format("and {}, which --json lists",
                                       count_text(floats - most_floats, "more float input")));
}

void add_worst_variations(Facts& facts, const PrecisionRecord& record) {
  constexpr std::size_t most = 6;
  std::vector<TriedVariation> failed = record.variations;
  std::erase_if(failed, [&](const TriedVariation& each) { return each.error <= record.tolerance; });
  std::ranges::stable_sort(failed, std::greater{}, &TriedVariation::error);
  for (const TriedVariation& tried : std::span(failed).first(std::min(failed.size(), most)))
    facts.emplace_back("", fmt::format("{} with {}", error_text(tried.error), tried.change));
}

Facts facts_of(const PrecisionRecord& record) {
  const std::string format(name_of(record.format));
  Facts facts{{"tolerance", fmt::format("{} of each output's largest value", record.tolerance)}};
  add_what_was_tried(facts, record);
  facts.emplace_back("all narrow",
                     fmt::format("the error is {}, with {} {}", error_text(record.error),
                                 record.narrow_sums ? "values and sums in" : "values in", format));
  add_worst_variations(facts, record);
  if (!record.keep_float32.empty())
    facts.emplace_back("mixed", "the error is " + error_text(record.error_when_mixed));
  if (record.verified_error) {
    facts.emplace_back(record.holds_on_engine() ? "verified" : "NOT HELD",
                       fmt::format("the error is {} on {}", error_text(*record.verified_error),
                                   record.verified_on));
  }
  if (const auto& run = record.unverified) {
    facts.emplace_back(record.holds_on_engine() ? "no proof" : "NOT HELD",
                       fmt::format("the error is {} on {}, which {}", error_text(run->error),
                                   run->device, run->reason));
  }
  facts.emplace_back(
      "memory", fmt::format("float weights of {}; results of {}", saving_text(record.weight_bytes),
                            saving_text(record.value_bytes)));
  std::vector<std::string> fixed;
  for (const NodePrecision& node : record.nodes) {
    if (node.is_fixed && node.values && std::ranges::count(fixed, node.op) == 0)
      fixed.push_back(node.op);
  }
  if (!fixed.empty()) facts.emplace_back("left alone", join(fixed) + ", whose types are fixed");
  return facts;
}

std::string cause_text(const NodePrecision& node) {
  return node.cause ? std::string(name_of(*node.cause)) : "harmless";
}

std::string variation_rows(const PrecisionRecord& record) {
  if (record.variations.empty()) return "";
  std::string rows =
      heading_row({"inputs"}, {fmt::format("all {}", name_of(record.format)), "mixed"});
  for (const TriedVariation& tried : record.variations) {
    std::string cells = name_cell(tried.change);
    for (const double error : {tried.error, tried.error_when_mixed})
      cells += tag("td", tried.must_only_be_finite && error == 0 ? "finite" : error_text(error),
                   "number");
    rows += tag("tr", cells) + "\n";
  }
  return rows;
}

std::string node_rows(const PrecisionRecord& record) {
  std::string rows =
      heading_row({"#", "node", "op"},
                  {"effect", "error added", "error so far", "error when mixed", "range of results",
                   "range of weights", "become infinite", "become zero"});
  int number = 0;
  for (const NodePrecision& node : record.nodes) {
    std::string cells = tag("td", std::to_string(++number), "number faint") +
                        name_cell(node.name, node.cause.has_value()) + tag("td", escaped(node.op));
    for (const std::string& text :
         {error_text(node.effect), error_text(node.added_error), error_text(node.error_so_far),
          error_text(node.error_when_mixed), range_text(node.values), range_text(node.weights),
          std::to_string(node.overflows), std::to_string(node.underflows)})
      cells += tag("td", text, "number");
    rows += tag("tr", cells) + "\n";
  }
  return rows;
}

/// Two figures along the network, of error and of range, with the culprits marked.
std::string precision_plots(const PrecisionRecord& record) {
  const std::vector<NodePrecision>& nodes = record.nodes;
  const auto series = [&](auto figure) { return collect<double>(nodes, figure); };
  const auto largest = [&](auto range) {
    return series([range](const NodePrecision& node) {
      return (node.*range).value_or(ValueRange()).largest();
    });
  };
  Plot errors(nodes.size(), -7, 1);
  Plot ranges(nodes.size(), -8, 8);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!nodes[i].cause) continue;
    for (Plot* plot : {&errors, &ranges}) plot->mark(i, nodes[i].name + " " + nodes[i].message);
  }
  if (record.format == FloatFormat::float16) {
    ranges.limit(largest_finite(record.format), "largest float16")
        .limit(smallest_normal(record.format), "smallest normal float16");
  }
  return errors.limit(record.tolerance, "tolerance")
             .line("faint", "outputs' error from this node alone", series(&NodePrecision::effect))
             .line("warn", fmt::format("error so far, all {}", name_of(record.format)),
                   series(&NodePrecision::error_so_far))
             .line("bar", "error so far, mixed", series(&NodePrecision::error_when_mixed))
             .html("Largest error, as a share of the tensor's largest value", "kept in float32") +
         ranges.line("faint", "weights", largest(&NodePrecision::weights))
             .line("bar", "results", largest(&NodePrecision::values))
             .html("Largest magnitude", "kept in float32");
}

std::string precision_banner(const PrecisionRecord& record) {
  std::string meaning = fmt::format("With every node in {}, the outputs' error is {}.",
                                    name_of(record.format), error_text(record.error));
  if (!record.keep_float32.empty()) {
    meaning += fmt::format(
        " A <i>mixed</i> model keeps the sensitive nodes in float32, and its error is {}.",
        error_text(record.error_when_mixed));
  }
  meaning += fmt::format(" The tolerance is {}. ", record.tolerance);
  meaning +=
      !record.holds_on_engine() ? tag("b", "On a real engine, the error is beyond the tolerance.")
      : record.unverified       ? tag("b", "No engine has verified this answer.")
                                : "For a model, <code>--out FILE</code> writes the converted copy.";
  const Outcome outcome = !record.keep_float32.empty() || !record.holds_on_engine()
                              ? Outcome::failed
                          : record.unverified ? Outcome::inconclusive
                                              : Outcome::passed;
  return banner("lockstep precision", verdict_of(record), outcome, meaning);
}

}  // namespace

std::string summarise(const PrecisionRecord& record, Paint paint) {
  // Every fault of range or cancellation is listed, but mere rounding only for the worst.
  constexpr std::size_t most_rounding = 10;
  std::multiset<double, std::greater<>> effects;
  for (const NodePrecision& node : record.nodes) {
    if (node.cause == Cause::rounding) effects.insert(node.effect);
  }
  const double least =
      effects.size() > most_rounding ? *std::next(effects.begin(), most_rounding - 1) : 0;

  std::string text;
  std::size_t unlisted = 0;
  for (const NodePrecision& node : record.nodes) {
    if (node.message.empty()) continue;
    if (node.cause == Cause::rounding && node.effect < least) {
      ++unlisted;
      continue;
    }
    const std::string label = fmt::format("{:<12}", cause_text(node));
    text += fmt::format("{} {}\n", node.cause ? paint.bad(label) : paint.notable(label),
                        printable(fmt::format("{} ({}) {}", node.name, node.op, node.message)));
  }
  if (unlisted > 0)
    text += fmt::format("{:<12} and {} more, which --html and --json list\n", "rounding", unlisted);
  for (const auto& [label, fact] : facts_of(record))
    text += fmt::format("{:<12} {}\n", label, printable(fact));
  if (!record.holds_on_engine()) {
    text += fmt::format("{:<12} {}\n", "next",
                        record.narrow_sums
                            ? "run `lockstep check` on that engine, to see whether it is wrong"
                            : "if that engine also adds in 16 bits, repeat with --narrow-sums; "
                              "otherwise run `lockstep check` on it");
  } else if (!record.keep_float32.empty()) {
    text +=
        fmt::format("{:<12} {}\n", "next",
                    "ship the mixed model that --out writes, which keeps those nodes in float32");
  }
  return text +
         (record.keep_float32.empty() ? paint.good(verdict_of(record))
                                      : paint.bad(verdict_of(record))) +
         "\n";
}

std::string html_page(const std::vector<Gap>& gaps) {
  std::string rows;
  for (const Gap& gap : gaps) rows += labelled("not checked", gap.text);
  return page(banner("lockstep precision", "inconclusive", Outcome::inconclusive,
                     "The model could not be studied on these inputs.") +
              facts_table(rows));
}

std::string html_page(const PrecisionRecord& record) {
  std::string facts = labelled("model", record.name);
  for (const auto& [label, fact] : facts_of(record)) facts += labelled(label, fact);
  std::string culprits;
  for (const NodePrecision& node : record.nodes) {
    if (!node.message.empty())
      culprits +=
          labelled(cause_text(node), fmt::format("{} ({}) {}", node.name, node.op, node.message));
  }
  return page(
      precision_banner(record) + section("What goes wrong", facts_table(culprits)) +
      section("This run", facts_table(facts),
              fmt::format("<i>Narrow</i> means {}. A <i>sample</i> is one set of inputs, and a "
                          "<i>variation</i> is a changed copy of the first sample, such as one "
                          "with a padded mask.",
                          name_of(record.format))) +
      section("Along the network", precision_plots(record),
              "A gap in a line is 0, or a node without floats. A value beyond the scale lies along "
              "its edge, and NaN along the top.") +
      section("Variations", wide_table(variation_rows(record)),
              "The outputs' error on each variation. Where a row may see only padding, the outputs "
              "need only be finite.") +
      section("Nodes", wide_table(node_rows(record)),
              "Nodes in red stay in float32. With only this node narrow, <i>effect</i> is the "
              "outputs' error and <i>error added</i> is the node's own. <i>Error so far</i> is the "
              "node's error with every node narrow. The last two columns count elements."));
}

}  // namespace lockstep::fuzz
