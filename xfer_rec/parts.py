"""The registry of parts, and how an entry of a recipe becomes one."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar, cast, get_args, get_origin

from xfer_rec.errors import SettingError, suggest
from xfer_rec.settings import call_checked, inside, parameters

PartType = TypeVar("PartType", bound=type)
Part = TypeVar("Part")

_REGISTRY: dict[str, type] = {}


def register(name: str) -> Callable[[PartType], PartType]:
    """A class decorator that lets recipes say ``part: name``."""

    def enter(part: PartType) -> PartType:
        # A user's own part may be defined again, as when a notebook cell is run twice.
        if name in _REGISTRY and _REGISTRY[name].__module__.startswith("xfer_rec."):
            raise ValueError(f"{name!r} is a built-in part; choose another name.")
        _REGISTRY[name] = part
        return part

    return enter


def registered(kind: type[Part]) -> dict[str, type[Part]]:
    return {name: part for name, part in _REGISTRY.items() if issubclass(part, kind)}


def build(
    kind: type[Part], entry: Mapping[str, Any], names: Mapping[str, Any], key: str = "part"
) -> Part:
    """The part of this kind that ``entry[key]`` names, given the rest of the entry as settings."""
    settings, offered = dict(entry), registered(kind)
    name = settings.pop(key, None)
    if isinstance(name, str) and name in _REGISTRY and name not in offered:
        raise SettingError(
            key, f"{name!r} does not fit here: it is no subclass of {kind.__name__}."
        )
    if not isinstance(name, str) or name not in offered:
        raise SettingError(key, f"no such part: {name!r}. {suggest(name, offered)}")
    return construct(offered[name], settings, names)


def construct(part: type[Part], settings: Mapping[str, Any], names: Mapping[str, Any]) -> Part:
    """Call ``part`` with checked settings.

    A nested entry is built first. Text stands for the block, knowledge or data of that name,
    unless the parameter is annotated to take it as text.
    """
    values, signature = dict(settings), parameters(cast(type, part))
    for key, value in settings.items():
        if isinstance(value, Mapping) and "part" in value:
            with inside(key):
                values[key] = build(object, value, names)
        elif isinstance(value, str) and key in signature:
            annotation = signature[key].annotation
            if value in names and not _takes_text(annotation, value):
                values[key] = names[value]
            elif _takes_objects(annotation) and not _takes_text(annotation, value):
                raise SettingError(key, f"nothing is named {value!r}. {suggest(value, names)}")
    return call_checked(part, values)


def _takes_text(annotation: Any, text: str) -> bool:
    if get_origin(annotation) is Literal:
        return text in get_args(annotation)
    return annotation is str or any(_takes_text(arm, text) for arm in get_args(annotation))


def _takes_objects(annotation: Any) -> bool:
    if isinstance(annotation, type):
        return annotation.__module__.startswith("xfer_rec.")
    return any(map(_takes_objects, get_args(annotation)))
