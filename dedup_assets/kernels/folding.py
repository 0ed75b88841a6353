"""UTF-8 in, normalised UTF-8 out, with a kind for every byte so that the tokenizer never decodes."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Bytes, Flags, Hashes, Numbers, integer, kernel
from dedup_assets.kernels.vectors import LANES, copy_lanes, lanes_where, trailing_zeros, word_at

# Kinds of byte. A token is a WORD byte and the plain WORD bytes after it.
WORD = 1
SPACE = 2
NEWLINE = 4
START = 8  # begins a token although a word comes right before it
UNCOUNTED = 16  # every second character of a script without spaces: two count as one token
UNSPACED = 32  # in the alphabet only
IRREGULAR = 128  # in `prefold` only: the byte cannot just be copied

SIMPLE, OPEN = 64, 128  # in `Alphabet.simple` only. An OPEN character may compose with the next

# Traits of a character, above its kind. Bits 16-23 and 24-31 hold the combining classes at its two ends.
JOINS_PREVIOUS = 1 << 8
TAKES_NEXT = 1 << 9

_NOT_ASCII = np.uint64(0x8080808080808080)
MAX_GROWTH = 11  # NFKC turns the 3 bytes of U+FDFA into 33


class Alphabet(NamedTuple):
    """Unicode as flat tables. Character c becomes `spellings[starts[c] : starts[c + 1]]`.

    `simple` is for characters of up to three bytes that become one of the same length, whatever is next to them: that
    one's bytes, and above them its kind, with SIMPLE and perhaps OPEN.
    """

    traits: Hashes
    starts: Hashes
    spellings: Hashes
    simple: Hashes
    fold_case: bool


class Folded(NamedTuple):
    """Record r is `text[starts[r] : starts[r + 1] - 1]`: one spare byte parts it from the next."""

    text: Bytes
    kinds: Bytes
    starts: Numbers
    characters: Numbers  # 0 for a record of nothing but white space
    unsettled: Flags  # its characters may compose or reorder, which a table cannot do
    # Empty unless asked for. Row 0 has their number. Then, for each character that was not just copied: where its
    # bytes start and end in `text`, and its place among the record's characters.
    origins: Numbers


@kernel
def prefold(data: Bytes, fold_case: bool, collapse: bool, text: Bytes, kinds: Bytes) -> None:
    """Fold and classify every byte as if it were plain ASCII, and flag those for which that is wrong."""
    shift = np.uint8(32 if fold_case else 0)
    current, previous = data[1:], data[:-1]
    text, kinds = text[1:], kinds[1:]
    for i in range(len(current)):
        byte = current[i]
        letter = np.uint8((byte | 32) - 97) < 26
        digit = np.uint8(byte - 48) < 10
        newline = byte == 10
        space = (byte == 32) | newline
        irregular = (byte > 127) | ((byte < 32) & ~(newline & collapse)) | (space & (previous[i] <= 32))
        text[i] = np.uint8(32) if space else np.uint8(byte | (shift if letter else np.uint8(0)))
        kinds[i] = np.uint8((letter | digit) * WORD + space * SPACE + newline * NEWLINE + irregular * IRREGULAR)


@kernel
def fold(data: Bytes, offsets: Numbers, alphabet: Alphabet, collapse: bool, out: Folded) -> None:
    """Normalise each record of valid UTF-8. Runs of plain ASCII move `LANES` bytes at a time."""
    plain_text, plain_kinds = np.empty(len(data) + LANES, np.uint8), np.empty(len(data) + LANES, np.uint8)
    prefold(data, alphabet.fold_case, collapse, plain_text, plain_kinds)
    traits, starts, spellings = alphabet.traits, alphabet.starts, alphabet.spellings
    text, kinds, origins = out.text, out.kinds, out.origins
    tracing = len(origins) > 0
    j = traced = 0
    for record in range(len(offsets) - 1):
        i = offsets[record]
        end = offsets[record + 1]
        first = j
        out.starts[record] = first
        seen = extra_bytes = last_class = unspaced_run = 0
        open_starter = unsettled = visible = False
        while i < end:
            code = integer(data[i])
            i += 1
            if code > 127:
                follow = 1 + (code >= 0xE0) + (code >= 0xF0)
                code &= 0x3F >> follow
                for _ in range(follow):
                    code = code << 6 | (data[i] & 0x3F)
                    i += 1
            seen += 1
            if starts[code] == starts[code + 1]:
                continue
            trait = integer(traits[code])
            first_class = trait >> 16 & 255
            unsettled |= (0 < first_class < last_class) or (open_starter and trait & JOINS_PREVIOUS != 0)
            open_starter = trait & TAKES_NEXT != 0 or (open_starter and first_class > 0)
            last_class = trait >> 24

            before = j
            for place in range(starts[code], starts[code + 1]):
                letter = integer(spellings[place])
                kind = integer(traits[letter]) & 255
                if kind & SPACE and collapse:
                    unspaced_run = 0
                    if j > first and kinds[j - 1] & SPACE:
                        kinds[j - 1] |= kind
                    elif j > first:
                        text[j], kinds[j] = 32, kind
                        j += 1
                    continue
                visible |= kind & SPACE == 0
                if kind & UNSPACED:
                    kinds[j] = WORD | START | (unspaced_run & 1) * UNCOUNTED
                    unspaced_run += 1
                else:
                    kinds[j] = kind | START if unspaced_run and kind == WORD else kind
                    unspaced_run = 0
                follow = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000)
                text[j] = letter >> 6 * follow | (0xFF80 >> follow if follow else 0)
                for k in range(1, follow + 1):
                    text[j + k], kinds[j + k] = 0x80 | letter >> 6 * (follow - k) & 0x3F, kind & WORD
                j += follow + 1
                extra_bytes += follow

            if tracing:
                traced += 1
                origins[traced, 0], origins[traced, 1], origins[traced, 2] = before, j, seen - 1
            if 32 < code < 128:
                run = LANES
                while run == LANES:
                    run = min(trailing_zeros(lanes_where(plain_kinds, i, IRREGULAR, IRREGULAR)), end - i)
                    copy_lanes(plain_text, i, text, j)
                    copy_lanes(plain_kinds, i, kinds, j)
                    i += run
                    j += run
                    seen += run
                open_starter = True
            elif code > 127 and not tracing and visible:
                # Text in other scripts, as far as no eight bytes of ASCII follow. Hardly any branch depends on it.
                last = integer(kinds[j - 1])
                stop = min(end, len(data) - 8)
                while i < stop and word_at(data, i) & _NOT_ASCII:
                    ahead = integer(word_at(data, i) & np.uint64(0xFFFFFF))
                    lead, second, third = ahead & 255, ahead >> 8 & 63, ahead >> 16 & 63
                    follow = (lead > 127) + (lead >= 0xE0)
                    two, three = (lead & 31) << 6 | second, (lead & 15) << 12 | second << 6 | third
                    spelled = integer(alphabet.simple[np.uint64(three if follow == 2 else two if follow else lead)])
                    kind = spelled >> 24 & ~(SIMPLE | OPEN)
                    if (spelled == 0) | (lead >= 0xF0) | (kind & last & SPACE != 0):
                        break
                    after_unspaced = START if (unspaced_run > 0) & (kind == WORD) else 0
                    last = WORD | START | (unspaced_run & 1) * UNCOUNTED if kind & UNSPACED else kind | after_unspaced
                    unspaced_run = unspaced_run + 1 if kind & UNSPACED else 0
                    own_text, own_kinds = text[np.uint64(j) :], kinds[np.uint64(j) :]
                    own_text[0], own_text[1], own_text[2] = spelled, spelled >> 8, spelled >> 16
                    own_kinds[0], own_kinds[1], own_kinds[2] = last, kind & WORD, kind & WORD
                    i += follow + 1
                    j += follow + 1
                    extra_bytes += follow
                    open_starter = spelled >> 24 & OPEN != 0
                    last_class = 0
        if collapse and j > first and kinds[j - 1] & SPACE:
            j -= 1
        out.characters[record] = j - first - extra_bytes if visible else 0
        out.unsettled[record] = unsettled
        kinds[j] = SPACE
        j += 1
    out.starts[len(offsets) - 1] = j
    if tracing:
        origins[0, 0] = traced


@kernel
def split_code(folded: Folded) -> None:
    """Make tokens of what program text needs: each operator or bracket, each line's indentation, and names with `_`."""
    text, kinds = folded.text, folded.kinds
    for record in range(len(folded.characters)):
        indenting, after_name = True, False
        for i in range(folded.starts[record], folded.starts[record + 1] - 1):
            kind = kinds[i]
            continuation = text[i] & 0xC0 == 0x80
            if kind & NEWLINE:
                indenting, after_name = True, False
            elif kind & SPACE:
                kinds[i] = WORD if indenting else kind
                after_name = False
            elif continuation:
                kinds[i] = WORD
            else:
                name = kind & WORD != 0 or text[i] == 95
                kinds[i] = kind | WORD if name and after_name else kind | WORD | START
                indenting, after_name = False, name
