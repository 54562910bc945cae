"""The labels and drug markers of the DDI task, as the BLUE benchmark spells them."""

import re

LABELS = ("DDI-advise", "DDI-effect", "DDI-int", "DDI-mechanism", "DDI-false")
NEGATIVE_LABEL = "DDI-false"

DRUG_MARKER = "@DRUG$"
OVERLAP_MARKER = "@DRUG-DRUG$"  # stands for both drugs where their mentions overlap
MARKERS = (DRUG_MARKER, OVERLAP_MARKER)

_BY_TYPE = {label.casefold().removeprefix("ddi-"): label for label in LABELS}
_BY_TYPE["advice"] = "DDI-advise"
_PREFIX = re.compile(r"\Addi[-_ ]")


def find_label(spelling: str) -> str | None:
    """The label meant by `DDI-effect`, `effect`, `EFFECT` and the like."""
    return _BY_TYPE.get(_PREFIX.sub("", spelling.strip().casefold()))


def mask_pair(sentence: str, first: tuple[int, int], second: tuple[int, int]) -> str:
    """Puts markers in place of two mentions, each given as (start, exclusive end), in either order."""
    (start, first_end), (second_start, end) = sorted([first, second])
    if second_start < first_end:
        return sentence[:start] + OVERLAP_MARKER + sentence[max(first_end, end) :]
    return sentence[:start] + DRUG_MARKER + sentence[first_end:second_start] + DRUG_MARKER + sentence[end:]
