"""The labels and entity markers of the relation tasks, as the BLUE benchmark spells them."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class RelationScheme:
    labels: tuple[str, ...]  # the last one means no relation
    markers: tuple[str, ...]  # for the earlier mention, the later (if it differs), and two that overlap
    pair_id: re.Pattern[str]  # the form of an example's id; its group is the document
    other_spellings: Mapping[str, str]

    @property
    def negative_label(self) -> str:
        return self.labels[-1]

    def find_label(self, spelling: str) -> str | None:
        """The label meant by `DDI-effect`, `EFFECT`, `cpr_3` and the like."""
        key = _label_key(spelling)
        return next(
            (label for label in self.labels if _label_key(label) == key), self.other_spellings.get(key)
        )

    def mask(self, sentence: str, one: tuple[int, int], other: tuple[int, int]) -> str:
        """Puts markers in place of two mentions, each given as (start, exclusive end), in either order."""
        (start, earlier_end), (later_start, end) = sorted([one, other])
        if later_start < earlier_end:
            middle = self.markers[-1]
        else:
            middle = self.markers[0] + sentence[earlier_end:later_start] + self.markers[-2]
        return re.sub(r"[\t\r\n]", " ", sentence[:start] + middle + sentence[max(earlier_end, end) :]).strip()


@functools.lru_cache(maxsize=256)
def _label_key(spelling: str) -> str:
    return "".join(filter(str.isalnum, spelling.casefold())).removeprefix("ddi")


DDI = RelationScheme(
    labels=("DDI-advise", "DDI-effect", "DDI-int", "DDI-mechanism", "DDI-false"),
    markers=("@DRUG$", "@DRUG-DRUG$"),
    pair_id=re.compile(r"(.+)\.s\d+\.p\d+"),
    other_spellings={"advice": "DDI-advise"},
)
# BLUE's markers go by order and not by type. Following it lets one model serve both forms of the data.
CHEMPROT = RelationScheme(
    labels=("CPR:3", "CPR:4", "CPR:5", "CPR:6", "CPR:9", "false"),
    markers=("@CHEMICAL$", "@GENE$", "@CHEM-GENE$"),
    pair_id=re.compile(r"(.+)\.T\d+\.T\d+"),
    other_spellings={},
)
