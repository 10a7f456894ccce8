"""Which columns of a result surely hold no sensitive value. Any doubt counts against a column."""

from kubewright.engine.compile.usage import NOWHERE, Scope, object_kinds
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import SHORTHANDS
from kubewright.model.schema.sensitivity import sensitive_fields

_NAMES = {keys for key in SHORTHANDS for keys in ((key,), ("metadata", key))}


def plain_columns(statement: s.StatementTree, scope: Scope) -> frozenset[str]:
    """Those made of constants, counts, and other fields of the objects that it has matched."""
    if not statement.returns:
        return frozenset()
    everything = list(statement.walk())
    made = (node for c in everything if isinstance(c, s.CreateClause) for node in c.walk())
    computed = {node.slot for node in made if isinstance(node, s.NodePattern) and node.kind}
    unwound: dict[str, s.Expr] = {}
    for each in everything:
        if isinstance(each, s.Item) and each.alias and each not in statement.returns.items:
            computed.add(each.alias)
        elif isinstance(each, s.UnwindClause):
            computed |= {each.variable.name} & unwound.keys()
            unwound[each.variable.name] = each.source
        elif isinstance(each, s.Comprehension | s.Reduce):
            computed |= s.own_variables(each)
    assigns = any(isinstance(each, s.Assignment) for each in everything)
    rebound = computed | {each.slot for each in everything if isinstance(each, s.NodePattern)}
    computed |= unwound.keys()
    plain_items: set[str] = set()

    def is_plain(expr: s.Expr) -> bool:
        match expr:
            case s.Identifier(name=name) if name in plain_items:
                return True
            case s.Call(arguments=(s.Identifier(name=name),)) if expr.function.parts:
                kinds = (
                    () if assigns or name in computed else object_kinds(scope.get(name, NOWHERE))
                )
                return bool(kinds) and not any(map(sensitive_fields, kinds))
            case s.Path(base=s.Identifier(name=name), steps=steps) if name not in computed:
                kinds = object_kinds(scope.get(name, NOWHERE))
                if assigns or any(isinstance(step, s.Expr) for step in steps):
                    return bool(kinds) and steps in _NAMES
                hidden = (field.path for kind in kinds for field in sensitive_fields(kind))
                return bool(kinds) and not any(p[: len(steps)] == steps[: len(p)] for p in hidden)
            case s.Aggregate() | s.Total() if expr.function.name == "count":
                return True
            case s.Identifier() | s.Template() | s.Subquery():
                return False
        return not s.is_random(expr) and all(map(is_plain, s.operands(expr)))

    for name, source in unwound.items():
        if name not in rebound and name != s.SELF and not assigns and is_plain(source):
            plain_items.add(name)
    return frozenset(item.column for item in statement.returns.items if is_plain(item.expr))
