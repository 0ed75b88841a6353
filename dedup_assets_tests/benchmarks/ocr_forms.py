"""How often the ocr profile merges two copies of one form: python -m dedup_assets_tests.benchmarks.ocr_forms"""

import polars as pl

from dedup_assets import deduplicate
from dedup_assets_tests.stages.test_profiles import FORMS
from dedup_assets_tests.support import Prose

PAIRS = 300


def fields(prose):
    return [*prose.line(4).title().split(), *(prose.randint(10**size, 9 * 10**size) for size in (1, 5, 3))]


def scanned(text, rate, prose):
    return "".join(prose.choice("1c.~oeil") if prose.random() < rate else letter for letter in text)


if __name__ == "__main__":
    prose = Prose(1)
    cases = {
        "one notice, scanned twice": (FORMS[0], lambda own: own),
        "notices, every field changed": (FORMS[0], lambda own: fields(prose)),
        "receipts, every figure changed": (FORMS[1], lambda own: fields(prose)),
        "notices, only the name changed": (FORMS[0], lambda own: [*own[:2], *fields(prose)[:2], *own[4:]]),
    }
    for name, (form, changed) in cases.items():
        shares = []
        for rate in (0, 0.02, 0.05):
            pairs = [(own, changed(own)) for own in (fields(prose) for _ in range(PAIRS))]
            records = [
                {"source": number, "text": scanned(form.format(*each), rate, prose)}
                for number, pair in enumerate(pairs)
                for each in pair
            ]
            shares.append(2 - len(deduplicate(pl.DataFrame(records), {"profile": "ocr"}).kept) / PAIRS)
        print(f"{name:35}", *(f"{share:6.1%}" for share in shares))
