"""The archives in archives/, and the figures that the manual quotes from them."""

import json

from support import ROOT, CommandCase

PAGES = {
    "docs/performance.md": ["cold", "retained", "fusion-cold.tar.gz", "fusion-retained.tar.gz"],
    "docs/workloads.md": [
        "geodetic-cold.tar.gz",
        "geodetic-retained.tar.gz",
        "raytrace-cold.tar.gz",
        "seed-finding-cold.tar.gz",
        "track-fit-cold.tar.gz",
    ],
}


class Published(CommandCase):
    def test_each_archive_passes_audit_and_matches_its_row_in_manual(self):
        for page, names in PAGES.items():
            rows = (ROOT / page).read_text().splitlines()
            for name in names:
                with self.subTest(name):
                    completed = self.run_pairbench("audit", ROOT / "archives" / name, "--json")
                    audit = json.loads(completed.stdout)
                    self.assertIn("H100", audit["protocol"]["machine"]["gpus"][0])
                    whole = audit["summary"]["comparisons"][0]
                    cells = (
                        f"| {audit['protocol']['cache']} | {whole['pairs']} |",
                        f"| {whole['baseline'] * 1e3:,.0f} to {whole['current'] * 1e3:,.0f} |",
                        f"| {whole['verdict']} |",
                    )
                    self.assertTrue(any(all(c in row for c in cells) for row in rows), cells)
