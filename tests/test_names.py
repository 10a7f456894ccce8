import ast
from collections import defaultdict
from pathlib import Path

import kubewright


def test_no_two_classes_have_one_name():
    homes = defaultdict(list)
    for path in Path(kubewright.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(str(path))
    assert len(homes) > 100
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
