"""A sentence with its entities -> a masked sentence for each pair that could be related."""

import itertools

from charbert_tf.data.relation_schemes import CHEMPROT, DDI
from charbert_tf.data.requests import Request
from charbert_tf.errors import InputError

_GENE_TYPES = ("GENE", "GENE-Y", "GENE-N", "PROTEIN")


def candidate_pairs(task: str, request: Request) -> list[tuple[int, int, str]]:
    """(index of one entity, index of the other, masked sentence). For chemprot the chemical comes first."""
    if task not in ("ddi", "chemprot"):
        raise InputError(f"{request.place}: only ddi and chemprot models take entities; this one is {task}")
    entities = request.entities or ()
    spans = [(entity.start, entity.end) for entity in entities]
    if task == "ddi":
        scheme, pairs = DDI, list(itertools.combinations(range(len(spans)), 2))
    else:
        chemical = [
            is_chemical(entity.type, f"{request.place}, entity {number}")
            for number, entity in enumerate(entities, 1)
        ]
        every_pair = itertools.permutations(range(len(spans)), 2)
        scheme, pairs = (
            CHEMPROT,
            [(one, other) for one, other in every_pair if chemical[one] > chemical[other]],
        )
    return [(one, other, scheme.mask(request.example.text, spans[one], spans[other])) for one, other in pairs]


def is_chemical(entity_type: str | None, place: str) -> bool:
    """False for a gene, and an error for anything else."""
    name = (entity_type or "").strip().upper()
    if name != "CHEMICAL" and name not in _GENE_TYPES:
        cause = f"unknown type {entity_type!r:.60}" if name else "no type"
        raise InputError(f"{place}: {cause}; use CHEMICAL, or one of {', '.join(_GENE_TYPES)}")
    return name == "CHEMICAL"
