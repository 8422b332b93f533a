"""Lightning's loggers, callbacks and profilers, built from the command line's own config."""

from pkgutil import resolve_name
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from xfer_rec.errors import SettingError
from xfer_rec.inert import uninterpolated

_KINDS = {"logger": "loggers.Logger", "callbacks": "Callback", "profiler": "profilers.Profiler"}
_ARGUMENTS = ["datetime.timedelta", "torch.profiler.*"]  # what their own settings may build


def instantiated(trainer: dict[str, Any], is_first: bool) -> dict[str, Any]:
    """With an object for each ``_target_``. Only the first process logs."""
    built = {key: value for key, value in trainer.items() if is_first or key != "logger"}
    for key in built.keys() & _KINDS:
        if isinstance(given := built[key], dict | list):
            try:
                allowed = [*_classes(given, f"pytorch_lightning.{_KINDS[key]}"), *_ARGUMENTS]
                built[key] = instantiate(
                    uninterpolated(given), _convert_="all", _execution_whitelist_=allowed
                )
            except (InstantiationException, ImportError, AttributeError, ValueError) as error:
                cause = str(error.__cause__ or error).partition("\n")[0]
                raise SettingError(f"trainer.{key}", f"it cannot be built: {cause}") from None
    return built


def _classes(given: dict[str, Any] | list[Any], kind: str) -> list[str]:
    """The named classes, which may be the user's own, but must be of this kind."""
    entries = given if isinstance(given, list) else [given]
    names = [str(each.get("_target_") if isinstance(each, dict) else each) for each in entries]
    for name in names:
        found = resolve_name(name) if "." in name else None
        if not (isinstance(found, type) and issubclass(found, resolve_name(kind))):
            raise ValueError(f"_target_ must name a subclass of {kind}, and it is {name}.")
    return names


def log_run(loggers: Any, settings: dict[str, Any], metrics: dict[str, float], step: int) -> None:
    from pytorch_lightning.loggers import Logger

    for logger in loggers if isinstance(loggers, list) else [loggers]:
        if isinstance(logger, Logger):
            logger.log_hyperparams(settings)
            # MLflow refuses an @ in a name.
            logger.log_metrics({key.replace("@", "_at_"): v for key, v in metrics.items()}, step)
            logger.save()
            logger.finalize("success")
