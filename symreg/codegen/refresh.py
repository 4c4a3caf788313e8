"""Rewrites generated/ from the catalog. Run it as `python -m symreg.codegen.refresh`."""

from pathlib import Path

import symreg
from symreg import catalog, files, generated


def sources() -> dict[Path, str]:
    folder = Path(generated.__file__).parent
    return {
        place / f"{name}.py": symreg.generate(model, penalty=penalty, target=target)
        for target, place in (("numpy", folder), ("textbook", folder / "textbook"))
        for name, (model, penalty) in catalog.DOCUMENTED.items()
    }


if __name__ == "__main__":
    for path, source in sources().items():
        files.write_text(path, source)
