"""Adding users and items to a checkpoint, without training."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from xfer_rec.data.domains import TARGET
from xfer_rec.data.feedback import pair_keys
from xfer_rec.data.ids import Ids
from xfer_rec.data.newcomers import Newcomers
from xfer_rec.data.sides import Side
from xfer_rec.data.tables import Source as Rows
from xfer_rec.data.text import Corpus, canonical, selection
from xfer_rec.errors import InputError, sample
from xfer_rec.inputs import input_name
from xfer_rec.kernels import Pairs
from xfer_rec.knowledge.encoders import Matrix, encode
from xfer_rec.knowledge.sentences import embed
from xfer_rec.knowledge.sources import Source, undirected
from xfer_rec.serving.folding import Folding
from xfer_rec.serving.topics import topic_model_of
from xfer_rec.training.checkpoint import Checkpoint, ServedDomain, unpack_ids


class Growth:
    """One call's new rows. ``rows`` says where each of the ids lies in the grown table."""

    def __init__(
        self, folding: Folding, side: Side, main: "Rows | None", given: Mapping[str, Any]
    ) -> None:
        self.folding, self.side, self.old, self.device = (
            folding,
            side,
            folding.checkpoint,
            folding.device,
        )
        self.vectors = self.old.user_vectors if side == "users" else self.old.item_vectors
        known = getattr(self.old.domains[TARGET], side)
        self.new = Newcomers(side, main, given, folding.stored["inputs"], known)
        self.fresh = self.new.text.difference(known.text)
        self.ids, self.size = (
            known.extended(self.fresh, len(self.vectors)),
            len(self.vectors) + len(self.fresh),
        )
        self.rows = self.ids.rows[self.ids.text.get_indexer(self.new.text)]
        trained = np.isin(self.rows, folding.stored[side]["known"].nonzero()[:, 0].numpy())
        if side == "items" and trained.any():
            raise InputError(
                f"The model was trained on feedback for {trained.sum()} of the new items: "
                f"{sample(self.new.text[trained])}. Leave those out, or fit again with start_from."
            )

    def checkpoint(self) -> Checkpoint:
        if not len(self.rows):
            return self.old
        equations = self.folding.side(self.side)
        equations = replace(
            equations, sources=[self._grown(source) for source in equations.sources]
        )
        stored = self.folding.stored | {
            self.side: equations.packed(),
            "losses": dict(self.folding.stored["losses"]),
        }
        domains = {
            name: self._domain(name, domain, stored["losses"])
            for name, domain in self.old.domains.items()
        }
        grown = replace(self.old, equations=stored, domains=domains)
        if self.side == "items":
            return replace(
                grown, item_vectors=self._with_rows(equations.without_feedback(self.rows)[0])
            )
        return replace(
            grown, user_vectors=self._with_rows(Folding(grown, self.device).folded(self.rows))
        )

    def _with_rows(self, found: Tensor) -> Tensor:
        vectors = torch.nn.functional.pad(self.vectors, (0, 0, 0, len(self.fresh)))
        vectors[self.rows] = found.cpu()
        return vectors

    def _grown(self, source: Source) -> Source:
        """What is given of a row replaces what was known of it, input by input."""
        features = source.features.copy()
        features.resize(self.size, features.shape[1])
        if (raw := self._raw(source)) is None:
            return replace(source, features=features)
        found = encode(source.kind, raw, source.state, self.device)
        found.resize(len(self.rows), features.shape[1])
        kept = np.ones(self.size, np.float32)
        kept[self.rows[np.diff(found.indptr) > 0]] = 0
        features = sparse.diags_array(kept) @ features + selection(self.rows, self.size).T @ found
        return replace(source, features=canonical(features))

    def _raw(self, source: Source) -> Matrix | None:
        """The newcomers' rows of a source's input, or None if it was not given."""
        name, new = source.input, self.new
        knowledge = (self.old.hyper_parameters["model"].get("knowledge") or {}).get(name)
        if name == "topics" or knowledge:
            return self._from_text(name, knowledge)
        if name.endswith("_features") and name not in new.given:
            return self._unknown_features(source)
        if name not in new.given:
            return None
        if name == "item_text":
            return self._corpus.counts
        if name.endswith(("_features", "_tags")):
            return new.described(name)
        if name.endswith("_graph"):
            graph = new.graph(name, self.ids, self.size)
            return (undirected(graph) if source.kind == "unit" else graph)[self.rows]
        code, target = new.codes[name], self.old.domains[TARGET]
        rows = new.pairs(
            name,
            unpack_ids(code[new.other]) if code else getattr(target, new.other),
            code.get("threshold"),
        )
        if source.kind == "residuals" and "rating" not in rows:
            return None
        by_rating = source.kind != "unit" and "rating" in rows
        width = len(self.folding.stored[new.other]["known"])
        rows = rows[(rows["column"] < width) & (by_rating | rows["positive"])]
        values = (
            rows["rating"]
            if by_rating
            else rows["count"]
            if source.kind == "unit"
            else np.ones(len(rows))
        )
        return Matrix((values, (rows["row"], rows["column"])), (len(self.rows), width))

    def _from_text(self, name: str, knowledge: Any) -> Matrix | None:
        if name == "topics":  # without text, these are the prior
            counts = self._corpus.counts if "item_text" in self.new.given else self._no_words()
            proportions = topic_model_of(self.old, self.device).transform(counts)
            return Matrix(proportions * self._described(counts)[:, None])
        if knowledge["part"] != "sentences" or "item_text" not in self.new.given:
            return None
        if self._corpus.texts is None:
            raise InputError(
                "This model embeds sentences, so new items need texts, not word counts."
            )
        return Matrix(embed(self._corpus.texts, knowledge["model"], self.device).numpy(force=True))

    def _described(self, counts: Matrix) -> np.ndarray:
        """A known item keeps its topics unless it gets words."""
        return (np.diff(counts.indptr) > 0) | (self.rows >= len(self.vectors))

    def _no_words(self) -> Matrix:
        assert self.old.vocabulary is not None
        return Matrix((len(self.rows), len(self.old.vocabulary)), dtype=np.float32)

    def _unknown_features(self, source: Source) -> Matrix | None:
        """In training a missing number is the mean, which a centred source holds as 0."""
        if source.kind == "standard":
            return None
        fresh = sparse.diags_array((self.rows >= len(self.vectors)).astype(np.float32))
        return fresh @ self.new.described(source.input)

    @cached_property
    def _corpus(self) -> Corpus:
        return self.new.corpus(self.old.vocabulary)

    def _domain(self, name: str, domain: ServedDomain, losses: dict[str, Any]) -> ServedDomain:
        seen, key = domain.seen, input_name(name)
        if self.side == "items":
            domain = domain._replace(seen=replace(seen, width=self.size))
            if name != TARGET:
                return domain
            return domain._replace(
                items=self.ids, candidates=np.union1d(domain.candidates, self.rows)
            )
        offsets = torch.cat([seen.offsets, seen.offsets[-1:].expand(len(self.fresh))])
        domain = domain._replace(seen=replace(seen, offsets=offsets))
        if name != TARGET and "users" not in self.new.codes[key]["shared"]:
            return domain
        domain = domain._replace(users=self.ids)
        if key not in self.new.given:
            return domain
        seen, losses[key] = self._with_pairs(domain.seen, losses[key], key, domain.items)
        return domain._replace(seen=seen)

    def _with_pairs(
        self, seen: Pairs, loss: dict[str, Any], name: str, items: Ids
    ) -> tuple[Pairs, dict[str, Any]]:
        """A new rating replaces the pair's earlier one, and events add up."""
        rows = self.new.pairs(name, items)
        if loss["spread"] is not None and "rating" not in rows:
            raise InputError(
                f"This model was fitted on ratings, so the new {name} need a rating column."
            )
        given = (
            rows.get("rating", max(loss["threshold"] or 1, 1)) if loss["rated"] else rows["count"]
        )
        new = (
            pd.DataFrame({"key": pair_keys(self.rows[rows["row"]], rows["column"]), "value": given})
            .set_index("key")["value"]
            .sort_index()
        )
        keys = pair_keys(seen.row_of_pair.numpy(), seen.columns.numpy())
        values = (
            np.ones(len(keys), np.float32) if loss["values"] is None else loss["values"].numpy()
        )
        again = pd.Index(keys).isin(new.index)
        if not loss["rated"]:
            new = new.add(
                pd.Series(values[again], keys[again]).groupby(level=0).sum(), fill_value=0
            )
        places = np.searchsorted(keys[~again], new.index)
        merged, stored = (
            torch.from_numpy(np.insert(old[~again], places, more))
            for old, more in ((keys, new.index), (values, new))
        )
        return Pairs.from_keys(merged, seen.shape), loss | {"values": stored}
