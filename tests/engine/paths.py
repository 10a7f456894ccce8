"""Spelling the paths of objects and schemas as a query does, to see that none is refused."""

from kubewright.engine.compile.compiler import compile_statement, parse
from kubewright.model.reader import Selection

_COLUMNS = 500


def paths_in(value, above="x"):
    """Each path to a leaf, with the leaf. Backticks quote a key, and leave it checked."""
    if isinstance(value, dict) and value:
        for key, below in value.items():
            yield from paths_in(below, f"{above}.`{key}`")
    elif isinstance(value, list) and value:
        for item in value:
            yield from paths_in(item, f"{above}[*]")
    else:
        yield above, value


def _test(path, value):
    """A condition that the stored value passes."""
    if isinstance(value, bool | int):
        return f"{path} = {str(value).lower()}"
    if isinstance(value, str) and len(value) < 40 and value.isprintable() and "\\" not in value:
        return f"""{path} = "{value.replace('"', chr(92) + '"')}" """
    return f"{path} IS NULL"


async def accepted(reader, kind, leaves):
    """Plans a condition on each, and returns how many there were."""
    tests = sorted({_test(*leaf) for leaf in leaves})
    for start in range(0, len(tests), _COLUMNS):
        where = " OR ".join(tests[start : start + _COLUMNS])
        (statement,) = parse(f"MATCH (x:{kind.qualified}) WHERE {where} DELETE x")
        await compile_statement(statement, reader)
    return len(tests)


async def accept_all_stored(reader):
    """For each kind that has objects, how many different conditions they gave."""
    counts = {}
    for kind in await reader.catalog(refresh=True):
        if kind.listable and (objects := (await reader.open(Selection(kind))).all()):
            leaves = (leaf for each in objects for leaf in paths_in(each))
            counts[kind.name] = await accepted(reader, kind, leaves)
    return counts
