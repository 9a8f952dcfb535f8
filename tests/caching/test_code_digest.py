import ast
from pathlib import Path

import objecttwin
from objecttwin.store import code

SOURCE = Path(objecttwin.__file__).parents[1]


def is_module(name):
    base = SOURCE.joinpath(*name.split("."))
    return (base / "__init__.py").is_file() or base.with_suffix(".py").is_file()


def test_the_digest_follows_every_import_that_pythons_parser_finds():
    for path in (SOURCE / "objecttwin").rglob("*.py"):
        expected = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                expected |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = [f"{node.module}.{alias.name}" for alias in node.names]
                expected |= {
                    one if one.islower() and is_module(one) else node.module for one in inner
                }
        module = ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
        assert code._read(module)[1] == expected, module
