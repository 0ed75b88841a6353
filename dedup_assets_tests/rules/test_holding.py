import textwrap

import pytest

from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.second_tests.may_lose import lost_paragraph, lost_sentence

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


STORY = """A storm sank 12 boats in the inner basin on Monday night, the board said.
It was not insured. Repairs begin in May.
The quay stays open."""


@pytest.mark.parametrize(
    ("removed", "held"),
    [
        (f"Gale wrecks fleet\nBy our reporter\n{STORY}\n© The Gazette", True),
        (STORY.replace("It was not insured. ", "").replace("\nThe quay stays open.", ""), True),
        (STORY.replace("12", "21"), False),
        (STORY.replace("Monday", "Sunday"), False),
        (STORY.replace("not ", ""), False),
        (f"Gale wrecks 21 boats\n{STORY}", False),
        (f"Correction: storm story\n{STORY}", False),
        (f"Storm hits harbour\nUpdate: the mayor has resigned.\n{STORY}", False),
        (f"{STORY}\nCopyright lawyers are not amused", False),
        (f"{STORY}\nThe mayor has resigned.", False),
    ],
)
def test_a_story_is_held_but_for_its_heading(removed, held):
    assert (lost_sentence(ComparedText(removed), ComparedText(f"Storm hits harbour\n{STORY}")) is None) is held
