"""Reading off an objective the equations that fold in new rows and explain scores."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xfer_rec.data.dataset import Dataset
from xfer_rec.data.domains import TARGET
from xfer_rec.data.sides import SIDES, Side
from xfer_rec.inputs import Feedback, input_name
from xfer_rec.knowledge import Topics
from xfer_rec.knowledge.sources import OWN_FEEDBACK, Source, Sources
from xfer_rec.objective import Anchor, Block, Dot, Loss, Objective, Regression
from xfer_rec.objective.losses import OneClass
from xfer_rec.objective.machine import Features
from xfer_rec.objective.pointwise import Pointwise
from xfer_rec.objective.regularisers import Shrink
from xfer_rec.training.checkpoint import pack_ids
from xfer_rec.training.equations import SideEquations

_ESTIMATED_WEIGHT = 0.7


def side_equations(objective: Objective, side: Side, averaged: bool) -> SideEquations:
    """The recipe's own equations where they are linear and Gaussian. The rest is estimated."""
    served, rule, like = objective.served, objective.served.rule, objective.inputs[OWN_FEEDBACK]
    assert isinstance(like, Feedback)
    rated = served.response is not None and like.ratings is not None
    if regression := regression_of(objective, side):
        sources = [source for source in regression.sources.used if source.input != OWN_FEEDBACK]
    else:
        losses = objective.served_losses() if side == "users" else [OWN_FEEDBACK]
        read = [
            relation
            for name, relation in objective.inputs.items()
            if name in objective.used_inputs and side in relation.aligned and name not in losses
        ]
        sources = []
    known = Sources([], like, side, ratings=rated).counts > 0
    found = SideEquations(sources, known)

    table = (
        (rule.left, rule.right)[SIDES.index(side)]
        if isinstance(rule, Dot) and not averaged
        else None
    )
    block = table.own if isinstance(table, Features) else table
    if isinstance(rule, Dot) and isinstance(table, Topics):
        return _from_topics(
            found, table, table(), _affine(rule, side, table.shape[1], known.device)
        )
    if isinstance(rule, Dot) and isinstance(block, Block) and not objective.constraints_of(block):
        affine, terms = _affine(rule, side, block.shape[1], known.device), objective.terms_of(block)
        anchors = [term for term in terms if isinstance(term, Anchor) and term.block is block]
        ridge = sum(term.weight for term in [*anchors, regression] if term)
        shrink = next(
            (term for term in terms if isinstance(term, Shrink) and term.data is like), None
        )
        if ridge or (shrink and shrink.penalty):
            found = replace(found, basis=affine[1:].T, ridge=ridge)
            found = replace(found, penalty=shrink.penalty, power=shrink.power) if shrink else found
        if (
            regression
            and not (rule.biases or rule.intercepts)
            and len(sources) == len(regression.sources.used)
        ):
            return replace(found, map=regression.map().detach())
        for anchor in anchors:
            topics = anchor.centre.init if isinstance(anchor.centre, Block) else anchor.centre
            if isinstance(topics, Topics) and anchor.centre and anchor.weight:
                affine[1:] *= anchor.weight / ridge
                return _from_topics(found, topics, anchor.centre(), affine)
        if (
            isinstance(table, Features)
            and not table.crosses
            and (sources := _profile_sources(table, side))
        ):
            return replace(
                found, sources=sources, map=torch.cat([affine[:1], table.factors() @ affine[1:]])
            )
        if not regression and not read and found.basis is not None:
            return replace(found, map=affine[:1])
    if regression:
        return found
    estimated = Sources(read, like, side, ratings=True).used
    return replace(
        found, sources=[replace(source, weight=_ESTIMATED_WEIGHT) for source in estimated]
    )


def regression_of(objective: Objective, side: Side) -> Regression | None:
    terms = objective.terms.values()
    return next(
        (term for term in terms if isinstance(term, Regression) and term.sources.side == side), None
    )


def loss_equations(loss: Loss) -> dict[str, Any]:
    """A squared error of weight ``observed``, and where there are no ratings ``unobserved`` too."""
    assert isinstance(loss.data, Feedback)
    assert loss.data.domain is not None
    rows, ratings = loss.data.domain.feedback, loss.data.ratings
    found: dict[str, Any] = {
        "observed": loss.weight,
        "unobserved": 0.0,
        "per_event": False,
        "spread": None,
    }
    if isinstance(loss, OneClass):
        found |= {
            "observed": loss.observed,
            "unobserved": loss.unobserved,
            "per_event": loss.per_event,
        }
    elif ratings is None or loss.response is None:
        found["unobserved"] = loss.weight * len(rows) / float(np.prod(loss.data.pairs.shape))
    else:
        found["spread"] = float(ratings.values.std(correction=0)) or 1.0
        found["observed"] = float(loss.strength()) if isinstance(loss, Pointwise) else loss.weight
    values = rows["rating"] if "rating" in rows else rows["count"]
    stored = (
        None if (values == 1).all() else torch.tensor(values.to_numpy(np.float32), device="cpu")
    )
    found["items"] = (
        (loss.data.pairs.transposed[0].row_lengths > 0).cpu() if found["unobserved"] else None
    )
    return found | {
        "values": stored,
        "rated": "rating" in rows,
        "threshold": loss.data.domain.threshold,
    }


def input_codes(data: Dataset, inputs: set[str]) -> dict[str, Any]:
    """How each of these inputs was read."""
    codes: dict[str, Any] = {name: {} for name in sorted(inputs)}
    for name, matrix in data.matrices.items():
        if name in inputs and matrix.code is not None:
            codes[name] = {"fields": json.dumps(list(map(vars, matrix.code)))}
    codes[OWN_FEEDBACK] = {"context": list(data.target.context)}
    if "item_text" in inputs:
        codes["item_text"] = {"columns": data.text_columns}
    for name, domain in data.domains.items():
        if name != TARGET and input_name(name) in inputs:
            ids = {side: pack_ids(getattr(domain, side)) for side in SIDES}
            codes[input_name(name)] = ids | {
                "threshold": domain.threshold,
                "shared": list(domain.shared),
            }
    return codes


def _affine(rule: Dot, side: Side, width: int, device: torch.device) -> Tensor:
    """The served vector of a row of zeros, and then what each of its numbers adds."""
    probes = torch.eye(width + 1, device=device)[:, 1:]
    vectors = rule.paired(probes, probes)[SIDES.index(side)]
    return torch.cat([vectors[:1], vectors[1:] - vectors[:1]])


def _from_topics(
    found: SideEquations, topics: Topics, table: Tensor, affine: Tensor
) -> SideEquations:
    """The table stays a tensor, so that the file holds it once."""
    return replace(
        found, sources=[Source("topics", "topics", "plain", table.detach().cpu())], map=affine
    )


def _profile_sources(table: Features, side: Side) -> list[Source]:
    features, sources, start = table.data.to_scipy(), [], 0
    for relation, kept, histories, weight in (
        table.data.derived.get("origins", []) if len(table.data.pairs) else []
    ):
        kind, name, raw = "columns", relation.name, relation.to_scipy(side)
        if isinstance(relation, Feedback):
            if histories != "shares":
                return []
            kind, name = "shares", f"{side[:-1]}_{name.replace('.', '_')}"
            raw = (relation.ratings or relation.with_values(relation.values.sign())).to_scipy(side)
            weight /= float(abs(raw.data).max(initial=0)) or 1
        state, own = (
            {"kept": kept, "scale": np.array(weight, float)},
            features[:, start : start + len(kept)],
        )
        sources.append(Source(name, relation.name, kind, own, state, raw=raw))
        start += len(kept)
    return sources
