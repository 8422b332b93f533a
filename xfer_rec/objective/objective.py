"""A recipe's parts, built over one data set and summed."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor, nn

from xfer_rec.errors import InputError, SettingError, suggest
from xfer_rec.inputs import Relation
from xfer_rec.knowledge import Knowledge, KnowledgeCache
from xfer_rec.objective.blocks import Block
from xfer_rec.objective.constraints import Constraint
from xfer_rec.objective.losses import Loss
from xfer_rec.objective.term import Term
from xfer_rec.parts import build, construct
from xfer_rec.recipe import Recipe
from xfer_rec.settings import Rank, checked, inside

Part = TypeVar("Part", bound=nn.Module)


class Objective(nn.Module):
    """Building it checks the recipe against the data and fits nothing; ``start`` does.

    ``names`` holds what a recipe can refer to: the inputs, the knowledge and the blocks.
    """

    def __init__(self, recipe: Recipe, inputs: Mapping[str, Relation]) -> None:
        super().__init__()
        self.recipe, self.inputs, self.device = recipe, inputs, inputs["interactions"].pairs.device
        self.names: dict[str, Any] = dict(inputs)
        self.used_inputs: set[str] = set()
        self.parts: dict[str, nn.Module] = {}
        self._reads: dict[nn.Module, list[Any]] = {}
        with recipe.naming_settings():
            if "factors" in recipe.config:
                checked("factors", recipe.config["factors"], Rank)
            self.knowledge = self._build("knowledge", Knowledge)
            self.blocks = self._build("blocks", Block)
            self.terms = self._build("terms", Term)
            self.constraints = self._build("constraints", Constraint)
            self.served = self._served_loss()
        # Recipes choose the names, so they cannot be attribute names as in a ModuleDict.
        self.members = nn.ModuleList(self.parts.values()).to(self.device)

    def start(self, seed: int, cache: KnowledgeCache) -> None:
        """Fit the knowledge, and give the blocks their initial values."""
        for knowledge in self.knowledge.values():
            knowledge.adopt(cache.fetch(knowledge, seed, self.device))
        for name, block in self.blocks.items():
            block.start(self.device, seed, name)
            block.assign(self.project(block, block()))

    def forward(self) -> Tensor:
        return torch.stack([self.value_of(term) for term in self.terms.values()]).sum()

    def value_of(self, term: Term) -> Tensor:
        value = term()
        if not isinstance(value, Tensor) or value.numel() != 1:
            found = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else repr(value)
            raise InputError(f"{type(term).__name__}.forward should return a sum, not {found}.")
        return value.reshape(())

    def terms_of(self, block: Block) -> list[Term]:
        return [term for term in self.terms.values() if block in self._reads[term]]

    def constraints_of(self, block: Block) -> list[Constraint]:
        return [constraint for constraint in self.constraints.values() if constraint.block is block]

    def project(self, block: Block, values: Tensor) -> Tensor:
        for constraint in self.constraints_of(block):
            values = constraint(values)
        return values

    def _build(self, section: str, kind: type[Part]) -> dict[str, Part]:
        built: dict[str, Any] = {}
        for key, written in self.recipe.section(section).items():
            with inside(section, key):
                for name, entry in self._per_input(key, written):
                    part = self._block(entry) if kind is Block else build(kind, entry, self.names)
                    # A part may keep its blocks where torch does not see them, as in a plain list.
                    named = [
                        self.names[text] for text in entry.values() if text in list(self.names)
                    ]
                    built[name], self._reads[part] = part, [*part.modules(), *named]
            if kind in (Knowledge, Block):
                if key in self.names:
                    raise SettingError(f"{section}.{key}", "something else has this name already.")
                self.names |= built
        self.parts |= {f"{section}.{name}": part for name, part in built.items()}
        return built

    def _per_input(self, key: str, entry: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
        """The entry, or a copy for each input that matches a ``data`` such as ``domains.*``."""
        data = entry.get("data")
        if data == "item_text" and data not in self.inputs:
            raise InputError(
                f"{self.recipe.name} needs item_text: a table with the columns item_id and text. "
                "Supply it, or choose a model that reads feedback alone, such as ials."
            )
        if not (isinstance(data, str) and data.endswith(".*")):
            self.used_inputs.update(name for name in self.inputs if name in entry.values())
            yield key, entry
            return
        for name in self.inputs:
            if name.startswith(data[:-1]):
                self.used_inputs.add(name)
                yield f"{key}.{name.removeprefix(data[:-1])}", {**entry, "data": name}

    def _block(self, entry: Mapping[str, Any]) -> Block:
        side = checked("rows", entry.get("rows"), Literal["users", "items"])
        rows = self.inputs["interactions"].pairs.shape[side == "items"]
        settings = {"width": self.recipe.config.get("factors"), **entry, "rows": rows}
        return construct(Block, settings, self.names)

    def _served_loss(self) -> Loss:
        losses = {name: term for name, term in self.terms.items() if isinstance(term, Loss)}
        if (name := str(self.recipe.config.get("serve"))) not in losses:
            raise SettingError("serve", f"should name a loss in terms. {suggest(name, losses)}")
        return losses[name]
