import ast
from pathlib import Path

import objecttwin
from objecttwin.jobs import code

SOURCE = Path(objecttwin.__file__).parents[1]


def is_module(name):
    base = SOURCE.joinpath(*name.split("."))
    return (base / "__init__.py").is_file() or base.with_suffix(".py").is_file()


def nodes_that_run(node):
    yield node
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from nodes_that_run(child)


def test_the_digest_follows_every_import_and_plug_in_that_pythons_parser_finds():
    for path in (SOURCE / "objecttwin").rglob("*.py"):
        expected = set()
        has_plug_ins = "base.plugins import Table" in path.read_text("utf-8")  # not the report's
        for node in nodes_that_run(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                expected |= {alias.name for alias in node.names}
            elif has_plug_ins and isinstance(node, ast.Call) and ast.unparse(node.func) == "Table":
                expected |= {line.value for line in node.args[1:]}
            elif isinstance(node, ast.ImportFrom):
                inner = [f"{node.module}.{alias.name}" for alias in node.names]
                expected |= {
                    one if one.islower() and is_module(one) else node.module for one in inner
                }
        module = ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
        assert code._read(module)[1] == expected, module
