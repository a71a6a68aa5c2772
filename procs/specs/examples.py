"""The specs that come with procs."""

from __future__ import annotations

from pathlib import Path


def bundled() -> dict[str, Path]:
    """By name. A wheel holds them inside the package; a checkout has them beside it."""
    here = Path(__file__).parent
    folder = here / "bundled" if (here / "bundled").is_dir() else here.parent.parent / "specs"
    return {path.stem: path for path in sorted(folder.rglob("*.toml"))}
