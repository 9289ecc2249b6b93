"""The optional dependencies."""

from importlib.util import find_spec

from tagrover.errors import InputError


def require_extra(extra: str, *modules: str, purpose: str) -> None:
    """Refuse work whose modules are not installed. tagrover is not on PyPI, so the advice names no package."""
    if not all(map(find_spec, modules)):
        raise InputError(
            f"{purpose} needs the extra `{extra}`: in a checkout of tagrover, run pip install '.[{extra}]'"
        )
