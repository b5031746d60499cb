"""pairbench report, in each format."""

import csv
import html.parser
import io
import json
import math
import os
import random
import shutil
import statistics
import unittest
from pathlib import Path

from browser import CHROMIUM, Browser
from cli.toy import ExperimentCase
from support import FORMAT_1, load_json, rehash_bag, unpack_fixture

COLD, RETAINED = unpack_fixture("cold"), unpack_fixture("retained")
FORMATS = "table", "markdown", "csv", "json", "html"
MARKUP_NAMES = [
    "<script>document.title=1</script>",
    "=1+2|3",
    "@everyone *a* _b_ [c](d) :+1: #1 www.example.invalid",
    "a\\|b `c` ``d`` &amp; \"e\", 'f'",
    " +SUM(A1) </td></table><img src=x>",
    "-\u00e9\u6f22",
]


class HtmlOutline(html.parser.HTMLParser):
    """A page's tags, and the text of each cell, term and heading."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), [""]
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag != "code":
            self.texts.append("")

    def handle_endtag(self, tag):
        self.handle_starttag(tag, [])

    def handle_data(self, data):
        self.texts[-1] += data


class ReportCase(ExperimentCase):
    def render_report(self, report_format, *archives):
        return self.run_pairbench("report", *archives, "--format", report_format).stdout

    def read_csv_rows(self, *archives):
        return list(csv.DictReader(io.StringIO(self.render_report("csv", *archives))))

    def create_archive_with_names(self, names):
        """Uses `names` for kernels and phases, and the first two as command arguments."""
        self.mock_gpu()
        self.write_file("measurement", json.dumps({"phases": dict.fromkeys(names, 1e-9)}))
        self.write_script("=run", 'cp measurement "$PAIRBENCH_MEASUREMENT"')
        commands = {arm: {"command": ["=run", *names[:2]]} for arm in ("baseline", "current")}
        self.write_file("m.json", json.dumps({"name": names[0], "variants": commands}))
        path = f"{self.environment['PATH']}:{self.directory}"
        self.run_pairbench("bench", "m.json", "--pairs", 1, "--out", "out", PATH=path)
        kernels = {name: {"launches": 1, "device_ns": 0} for name in names}
        self.write_file(
            "out/data/current/inspection.json", json.dumps({"census": {"kernels": kernels}})
        )
        rehash_bag(self.directory / "out")


class Figures(ReportCase):
    def test_rows_match_archived_observations(self):
        rows = {(row["table"], row["name"]): row for row in self.read_csv_rows(RETAINED)}
        observations = [
            load_json(path) for path in sorted(RETAINED.glob("data/workers/*/observation.json"))
        ]
        for run in observations:
            row = rows["pairs", f"pair {run['pair'] + 1}"]
            self.assertAlmostEqual(float(row[run["side"]]), run["whole_seconds"], 12)
        for arm in "baseline", "current":
            runs = [run for run in observations if run["side"] == arm]
            rest = [r["whole_seconds"] - sum(r["measurement"]["phases"].values()) for r in runs]
            reported = float(rows["phases", "start, exit and the rest"][arm])
            self.assertAlmostEqual(reported, statistics.median(rest), 12)
            kernels = load_json(RETAINED / f"data/{arm}/census.json")["kernels"]
            for name, counts in kernels.items():
                self.assertEqual(int(rows["kernel_launches", name][arm]), counts["launches"])
                self.assertAlmostEqual(
                    float(rows["kernel_time", name][arm]) * 1e9, counts["device_ns"], 3
                )
            total = sum(counts["launches"] for counts in kernels.values())
            self.assertEqual(int(rows["kernel_launches", "all kernels"][arm]), total)
            programs = [name for name in runs[0]["cache_after"] if "/program-" in name]
            self.assertEqual(int(rows["cache", "pair 1"][arm]), len(programs))
        ratio = rows["ratio", "whole time, by pairs"]
        conclusion = load_json(RETAINED / "data/summary.json")["conclusion"]
        for key, value in zip(("low", "high"), conclusion["interval"], strict=True):
            self.assertAlmostEqual(float(ratio[key]), value, 12)

    def test_kernels_are_sorted_in_descending_order(self):
        (archive,) = json.loads(self.render_report("json", COLD))["archives"]
        for table in "kernel_time", "kernel_launches":
            sizes = [
                max(r.get("baseline", 0), r.get("current", 0)) for r in archive["tables"][table]
            ]
            self.assertGreater(len(sizes), 10)
            self.assertEqual(sizes, sorted(sizes, reverse=True))

    def test_multiple_archives_are_reported_independently(self):
        self.assertEqual(
            self.read_csv_rows(COLD, RETAINED),
            self.read_csv_rows(COLD) + self.read_csv_rows(RETAINED),
        )
        ratios = [
            load_json(a / "data/summary.json")["conclusion"]["paired_ratio"]
            for a in (COLD, RETAINED)
        ]
        for report_format in "table", "markdown":
            self.assertRegex(
                self.render_report(report_format, COLD, RETAINED),
                "by pairs.*{:.3f}.*{:.3f}".format(*ratios),
            )

    def test_every_published_archive_fits_one_pull_request_comment(self):
        packed = sorted(FORMAT_1.glob("*-cold.tar.gz"))
        text = self.render_report("markdown", COLD, RETAINED, *packed)
        self.assertEqual(text.count("passes its audit"), 2 + len(packed))
        self.assertLess(len(text), 65536)

    def test_program_without_measurement_has_report(self):
        self.run_compare("true", "true", pairs=1)
        for report_format in FORMATS:
            self.assertIn("not compared", self.render_report(report_format, "out"))
        self.assertIn("The programs report no phases", self.render_report("html", "out"))

    def test_api_time_replaces_missing_phases(self):
        self.run_compare(
            self.write_reporting_command("a", 2e-6),
            self.write_reporting_command("b", 1e-6),
            "--judge",
            "api",
            pairs=6,
        )
        self.assertIn(
            "Faster: current is 2.000 times as fast as baseline in API time",
            self.render_report("markdown", "out"),
        )
        phases = [row["name"] for row in self.read_csv_rows("out") if row["table"] == "phases"]
        self.assertEqual(phases, ["API time", "start, exit and the rest"])


class Escaping(ReportCase):
    def assert_names_escaped(self, names):
        self.create_archive_with_names(names)
        rows = self.read_csv_rows("out")
        for table in "phases", "kernel_launches":
            cells = {row["name"] for row in rows if row["table"] == table}
            self.assertLessEqual({"'" * (n.lstrip()[0] in "=+-@") + n for n in names}, cells)
        for row in rows:
            self.assertFalse([cell for cell in row.values() if cell.lstrip()[:1] in list("=+-@")])
        tables = json.loads(self.render_report("json", "out"))["archives"][0]["tables"]
        self.assertLessEqual(set(names), {row["name"] for row in tables["kernel_time"]})
        page = HtmlOutline(self.render_report("html", "out"))
        self.assertLessEqual(set(names), set(page.texts))
        self.assertFalse(page.tags & {"script", "img", "a"})
        if not shutil.which("cmark-gfm"):
            self.skipTest("cmark-gfm is not installed; make deps test installs it")
        extensions = ["-e", "table", "-e", "autolink", "-e", "strikethrough", "--unsafe"]
        rendered = self.run_command(
            "cmark-gfm", *extensions, stdin=self.render_report("markdown", "out")
        )
        comment = HtmlOutline(rendered.stdout)
        self.assertLessEqual(set(names), set(comment.texts))
        self.assertFalse(comment.tags & {"script", "img", "a", "em", "strong", "del"})
        return rendered.stdout

    def test_report_escapes_markup_and_formulas_in_every_format(self):
        self.assertIn("<code>@everyone", self.assert_names_escaped(MARKUP_NAMES))

    def test_report_escapes_random_punctuation(self):
        for seed in range(4):
            with self.subTest(seed=seed):
                self.setUp()
                rng = random.Random(seed)
                letters = "ab1 \\|`*_~<>&#;[]()!\"',=+-@:."
                names = {
                    "".join(rng.choices(letters, k=rng.randint(1, 9))).strip() for _ in range(18)
                }
                self.assert_names_escaped(sorted(names - {""}))

    def test_report_removes_terminal_control_characters(self):
        self.create_archive_with_names(["\x1b[2Jx\r\x9b", "line\nbreak"])
        for report_format in set(FORMATS) - {"json"}:
            self.assertNotRegex(self.render_report(report_format, "out"), "[\x1b\x9b]")

    def test_report_contains_no_user_directories(self):
        self.run_compare("true", "true", pairs=1)
        for report_format in FORMATS:
            self.assertNotIn(
                str(self.directory), self.render_report(report_format, self.directory / "out")
            )


class Errors(ReportCase):
    def test_archive_that_fails_its_audit_gets_no_report(self):
        shutil.copytree(COLD, self.directory / "edited")
        summary = load_json(COLD / "data/summary.json")
        summary["conclusion"]["paired_ratio"] = 9
        self.write_file("edited/data/summary.json", json.dumps(summary))
        rehash_bag(self.directory / "edited")
        earlier = self.write_file("report.html", "earlier")
        completed = self.run_pairbench("report", COLD, "edited", "--out", earlier, status=1)
        self.assertIn("edited fails its audit", completed.stderr)
        self.assertEqual((completed.stdout, earlier.read_text()), ("", "earlier"))

    def test_file_extension_selects_format(self):
        for report_format, extension in zip(
            FORMATS, ("txt", "md", "csv", "json", "html"), strict=True
        ):
            self.run_pairbench("report", COLD, "--out", f"new/report.{extension}")
            self.assertEqual(
                (self.directory / f"new/report.{extension}").read_text(),
                self.render_report(report_format, COLD),
            )

    def test_report_never_overwrites_or_modifies_archive(self):
        self.run_compare("true", "true", pairs=1)
        (self.directory / "link").symlink_to("out/data")
        for out, cause in (
            ("first.tar.gz", "--out takes a file that ends in"),
            ("out/data/summary.json", "is inside an archive"),
            ("link/new/report.html", "is inside an archive"),
        ):
            completed = self.run_pairbench(
                "report", "--format", "json", "--out", out, "out", status=2
            )
            self.assertIn(cause, completed.stderr)
        self.run_pairbench("audit", "out")

    def test_invalid_arguments_are_rejected(self):
        for arguments, cause in (
            ([], "name an archive"),
            ([COLD, "--format", "pdf"], "not 'pdf'"),
            ([COLD, "--fromat", "csv"], "did you mean --format?"),
            (["nowhere"], "cannot read nowhere"),
            ([COLD] * 65, "the limit is 64"),
        ):
            self.assertIn(cause, self.run_pairbench("report", *arguments, status=2).stderr)

    def test_full_disk_is_an_error(self):
        completed = self.run_command(
            "sh", "-c", '"$0" report "$1" --format html >/dev/full', self.program, COLD, status=1
        )
        self.assertIn("cannot write to standard output", completed.stderr)


# The minimum contrast, as WCAG defines it, between any text and the card or page behind it.
MIN_CONTRAST = """
const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
const texts = document.querySelectorAll('h1, h2, h3, p, th, td, dt, dd, summary, text');
Math.min(...[...texts].map(e => {
    const style = getComputedStyle(e);
    const foreground = luminance(e.tagName == 'text' ? style.fill : style.color);
    const background = luminance(getComputedStyle(e.closest('article, body')).backgroundColor);
    return Math.max(foreground / background, background / foreground);
}))"""
# The maximum overflow of any element from its card, in pixels, with all <details> open.
OVERFLOW = """
document.querySelectorAll('details').forEach(e => e.open = true);
const parts = document.querySelectorAll('article :is(td, th, dd, text, circle)');
Math.max(document.documentElement.scrollWidth - document.documentElement.clientWidth,
    ...[...parts].filter(e => e.checkVisibility()).map(e => {
        const [inner, outer] = [e, e.closest('article')].map(x => x.getBoundingClientRect());
        return Math.max(inner.right - outer.right, outer.left - inner.left);
    }))"""


@unittest.skipUnless(CHROMIUM, "Chromium is not installed; scripts/deps browser installs it")
class Page(ReportCase):
    def setUp(self):
        super().setUp()
        self.browser = Browser(self.directory / "profile")
        self.addCleanup(self.browser.close)

    def open_report(self, name, *archives, width=1400, scheme="light"):
        self.run_pairbench("report", *archives, "--out", "page.html")
        self.browser.open_page(self.directory / "page.html", width, scheme)
        if directory := os.environ.get("SCREENSHOTS"):
            Path(directory, f"{name}-{width}-{scheme}.png").write_bytes(
                self.browser.capture_screenshot()
            )

    def map_elements(self, selector, expression):
        return self.browser.evaluate(
            f"[...document.querySelectorAll('{selector}')].map(e => {expression})"
        )

    def test_page_has_contrast_and_no_overflow_in_each_scheme_and_width(self):
        backgrounds = set()
        for width, scheme in (1400, "light"), (320, "dark"), (390, "light"):
            self.open_report("published", COLD, RETAINED, width=width, scheme=scheme)
            self.assertGreaterEqual(self.browser.evaluate(MIN_CONTRAST), 4.5)
            self.assertLessEqual(self.browser.evaluate(OVERFLOW), 0)
            self.assertEqual(len(self.browser.get_events("Network.requestWillBeSent")), 1)
            tops = self.map_elements("#pairs article", "e.offsetTop")
            self.assertEqual(tops[0] == tops[1], width > 1000, "two columns in a wide viewport")
            backgrounds.update(self.map_elements("body", "getComputedStyle(e).backgroundColor"))
        self.assertEqual(len(backgrounds), 2)

    def test_page_starts_with_verdict_and_plots_runs_in_order(self):
        self.open_report("cold", COLD)
        self.assertRegex(
            self.browser.evaluate("document.body.innerText"), r"^Faster: .* same results\.\n"
        )
        order = [
            "pairs",
            "ratio",
            "phases",
            "kernel_time",
            "kernel_launches",
            "cache",
            "parity",
            "provenance",
        ]
        self.assertEqual(
            [name for name in self.map_elements("section", "e.id") if name in order], order
        )
        points = sorted(
            self.map_elements(
                "#pairs circle", "[e.cx.baseVal.value, e.cy.baseVal.value, e.className.baseVal]"
            )
        )
        observations = [
            load_json(path) for path in sorted(COLD.glob("data/workers/*/observation.json"))
        ]
        self.assertEqual([arm for _, _, arm in points], [run["side"] for run in observations])
        heights, times = [y for _, y, _ in points], [run["whole_seconds"] for run in observations]
        self.assertLess(statistics.correlation(heights, times), -0.999)

    def test_sweep_has_one_line_per_arm_and_fits_narrow_viewport(self):
        command = self.write_reporting_command("app", "'$(($1 * $2))'e-9")
        commands = [f"{command} {{n}} {factor}" for factor in (1, 2, 4)]
        self.run_compare(*commands, "--sweep", "n=100,1,10", "--judge", "api", pairs=8)
        for width, scheme in (320, "dark"), (1400, "light"):
            self.open_report("sweep", "out", width=width, scheme=scheme)
            self.assertLessEqual(self.browser.evaluate(OVERFLOW), 0)
        coordinates = "[e.cx.baseVal.value, e.cy.baseVal.value]"
        points = self.map_elements(".scaling article:first-child circle", coordinates)
        times = [math.log(n * factor) for factor in (1, 2, 4) for n in (1, 10, 100)]
        self.assertLess(statistics.correlation([y for _, y in points], times), -0.999)
        self.assertEqual(points[:3], sorted(points[:3]))

    def test_page_escapes_markup_in_names(self):
        self.create_archive_with_names([*MARKUP_NAMES, "x" * 300])
        self.open_report("markup", "out", width=320)
        self.assertLessEqual(
            set(MARKUP_NAMES), set(self.map_elements("#kernel_time th", "e.textContent"))
        )
        self.assertEqual(self.map_elements("script, img", "1"), [])
        self.assertEqual(self.browser.evaluate("document.title"), "pairbench: out")
        self.assertLessEqual(self.browser.evaluate(OVERFLOW), 0)
