import textwrap

import pytest

from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.second_tests.may_lose import lost_paragraph

QUESTION = "Shall we move the boats on Friday?\n\nThe tide turns at ten, and the crane is booked until noon."


def quoted(text, width=None):
    return textwrap.indent(textwrap.fill(text, width) if width else text, "> ", lambda line: True)


@pytest.mark.parametrize(
    ("removed", "kept", "held"),
    [
        (QUESTION, f"Yes.\n\nOn Monday the office wrote:\n{quoted(QUESTION, 25)}", True),
        (QUESTION, f"See below.\n-----Original Message-----\nFrom: office\n\n{QUESTION}", True),
        (
            QUESTION,
            "> Shall we move the boats on Friday?\nNo.\n"
            "> The tide turns at ten, and the crane\n> is booked until noon.\nPity.",
            True,
        ),
        (f"👍\n{quoted(QUESTION)}", "Good.\n" + quoted(f"👍\n{quoted(QUESTION)}"), True),
        (f"👍\n{quoted(QUESTION)}", f"👎\n{quoted(QUESTION)}", False),
        (f"Yes\n{quoted(QUESTION)}", f"Oh yes\n{quoted(QUESTION)}", False),
        (f"Yes\n{quoted(QUESTION)}", f"Yes\nbut not that early\n{quoted(QUESTION)}", False),
        ("sign it today", "Please do not\nsign it today", False),
        (QUESTION, f"Ja.\n\nVon: Hafen\nBetreff: Boote\n{QUESTION}", True),
        (QUESTION, quoted(QUESTION.replace("?", ".")), False),
        (QUESTION, quoted(QUESTION.partition("\n")[0]), False),
    ],
)
def test_a_message_is_held_only_whole(removed, kept, held):
    assert (lost_paragraph(ComparedText(removed), ComparedText(kept), must_quote=False) is None) is held


def test_another_senders_words_are_held_only_as_a_quotation():
    assert lost_paragraph(ComparedText(QUESTION), ComparedText(f"Hello\n\n{QUESTION}"), must_quote=True)
    assert not lost_paragraph(ComparedText(QUESTION), ComparedText(f"Hello\n{quoted(QUESTION)}"), must_quote=True)
