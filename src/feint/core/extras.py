"""Libraries that are imported only on use."""

from importlib import import_module
from types import ModuleType

from feint.core.errors import FeintError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise FeintError(
            f"{purpose} needs {module}, which is not installed. Run `pip install {module}`, or install Feint "
            f"with its [{extra}] extra."
        ) from None
