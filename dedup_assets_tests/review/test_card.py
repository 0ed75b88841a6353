from markdown_it import MarkdownIt

from dedup_assets.review.card import dataset_card
from dedup_assets_tests.support import rows


def test_a_users_words_stay_text_in_the_card(site, prose):
    source = "<b>x</b> | [a](b) *c* {{ 7 * 7 }}\n# d"
    report = site.run(rows("r", [prose.line(30)], source=source)).report
    page = MarkdownIt().enable("table").render(dataset_card(report, {"train": ("a.csv", 1)}, False, False))
    assert "<td>&lt;b&gt;x&lt;/b&gt; | [a](b) *c* {{ 7 * 7 }}\n# d</td>" in page
