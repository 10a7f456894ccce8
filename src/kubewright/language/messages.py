"""The wording of every error that the compiler reports. None quotes a field's value."""

from collections import deque
from collections.abc import Collection, Iterable, Sequence

from kubewright.language.functions.declaration import FUNCTIONS, Function
from kubewright.language.values.basic import identifies_object
from kubewright.model.errors import did_you_mean
from kubewright.model.findings import SEVERITIES
from kubewright.model.schema.types import Schema

# Parsing
TOO_LONG = "a query may be at most 1 MiB"
TOO_DEEP = "a query may nest at most {} deep"
TOO_MANY_OPERATORS = "a calculation may have at most {:,} operators"
TOO_MANY_PARTS = "a statement may have at most {:,} {}"
NOT_UTF8 = "this is not valid UTF-8"
ENDS_EARLY = "the query ends too early; {}"
UNEXPECTED = "unexpected {!r}{}"
OPEN_COMMENT = "this comment is never closed"
OPEN_STRING = "this string is never closed"
TYPOGRAPHIC_QUOTE = "this is a typographic quote; use \" or '"
STRAY_TEMPLATE = "a {{$.path}} template works only in a rule, and ends on its own line with }}"
TEMPLATE_AS_VARIABLE = "a template cannot name a variable"
NUMBER_TOO_LARGE = "this number is too large"
NO_SUCH_CHARACTER = "{} is no Unicode character"
BAD_HOPS = "a path has from `*least..most` edges; most is {} by default, and at most {}"
SHORTEST_NEEDS_ONE_EDGE = "a shortest path is two nodes with one edge between, as in (a)-[*]->(b)"
MIXED_UNIONS = "use either UNION or UNION ALL throughout"
TOTAL_NEEDS_PATH = "{}{{...}} takes a path; for any other expression, use {}(...)"

# Binding variables
QUERY_ONLY = "IN and EXPLAIN work in a query, not in a rule"
DOES_NOTHING = "the statement does nothing; end it with RETURN or a write"
ALREADY_BOUND = "{} is already bound"
NO_SELF = "self is the watched object of a rule, and a query has none"
PARAMETER_IN_RULE = "a rule has no parameters; use self"
MISSING_PARAMETER = "no value was given for ${}{}"
LONE_NODE = "a node on its own needs a variable, as in (p:Pod)"
NODE_NEEDS_KIND = "this node needs a kind, or a neighbour with one{}"
UNBOUND_PATTERN = "a pattern here must name a bound variable"
NEW_NEEDS_KIND = "a new object needs a kind"
ONE_NEW_NODE = "write one new node, alone or next to one that is already bound"
MAP_ON_BOUND_NODE = "a bound node takes no map here; use SET"
IDENTITY_FIELD = "this field identifies the object and cannot change"
KEEP_OUTSIDE_RECONCILE = "{} works only in a rule's reconcile; use SET"
KEEP_IN_LIST = "{} owns fields of maps, not elements of lists"
KEEP_NEEDS_VALUE = "{} needs a value; REMOVE removes a field"
READS_OVERRIDDEN = "the statement overrides this field, so it would read its own value here"
WAIT_IN_QUERY = "WAIT UNTIL works only in a rule; use WHERE"
WAIT_IN_SUBQUERY = "WAIT UNTIL ends a whole run, so it cannot stand in a subquery or a UNION"
WAIT_ON_WRITTEN = "{} does not show this statement's writes; end it with ; and MATCH it again"
SET_AFTER_WAIT = "{} is written before the wait; state all of it there"
MERGE_ON_STATUS = (
    "line {}: this MERGE rests on `{}`, so its object is pruned whenever that status lapses; "
    "use WAIT UNTIL to keep it"
)
WITH_NEEDS_NAME = "in WITH, an expression needs a name: add AS ..."
COLUMN_TWICE = "there are two columns named {}"
BAD_PAGING = "SKIP and LIMIT take a whole number, 0 or more"
VARIES_IN_GROUP = "{} varies within a group; list it beside the aggregate"
MISPLACED_AGGREGATE = "an aggregate belongs in the items of RETURN or WITH, unnested"
RANDOM_IN_RECONCILE = "in reconcile, {}() would differ on each run; use it in CREATE"
NEEDS_A_FIELD = "name a field of the object; to state all of it, use MERGE"
ONE_KIND_FOR_NEW = "a new object has one kind"
PLAIN_EDGE_FOR_NEW = "CREATE and MERGE bind no edge or path, and take a single edge"
UNKNOWN_EDGE_TYPE = "{} is no type of edge; there are {}"
IGNORED_EDGE_TYPE = UNKNOWN_EDGE_TYPE + ". So this edge means any relationship, in either direction"
MAP_ON_EDGE = "an edge takes no map; test its field in WHERE"
WRITE_IN_EXPRESSION = "a subquery that writes needs CALL"
COLLECT_NEEDS_A_COLUMN = "COLLECT must RETURN exactly one column"
CALL_NEEDS_NAME = "in CALL, a returned expression needs a name: add AS ..."
UNION_COLUMNS = "each part of a UNION must RETURN the same columns; the first has {}"

# Policies
WAIT_IN_POLICY = "a policy cannot wait; use WHERE"
RANDOM_IN_POLICY = "in a policy, {}() would give another answer for the same object"
REQUEST_AS_NODE = "in a policy, request is the admission request; choose another name"
TEMPLATE_KIND_IN_POLICY = "a policy must spell out each kind, so that it can be cached ahead"
WRITE_IN_VALIDATE = "validate only reads; to change the object as it is written, use mutate"
NEEDS_MESSAGE = "each row is a finding, and needs a column named message: add AS message"
UNKNOWN_SEVERITY = f"a severity is one of {', '.join(SEVERITIES)}"
ONLY_SELF_IN_MUTATE = "mutate can only SET and REMOVE fields of self"
RETURN_IN_MUTATE = "mutate returns nothing; to report a finding, use validate"

# Planning
TEMPLATE_NAMES_NO_KIND = "this names no known kind"
NOT_MATCHED_YET = "{} is not matched yet here; compare with it in WHERE"
PROPERTY_TWICE = "this {} is given twice"
BAD_PROPERTY = "a node matches by name, namespace and labels; test other fields in WHERE"
NOT_AN_OBJECT = "{} is not known to be an object; if it is one, give its kind"
UNRELATED = "relationship type not found between {} and {}"
PATH_EXISTS = "; this path exists: {}"
NO_SUCH_EDGE = "no {} edge leads from {} to {}"
OTHER_WAY = "; it goes the other way"
OWNS_INDIRECTLY = "; it takes several: write -[:OWNS*]->"
ONLY_PODS_EVICT = "only a Pod can be evicted; use DELETE"
CANNOT_RELATE_NEW = "cannot tell how a new {} would refer to a {}; write the whole object"

# Checking types
UNKNOWN_KEY = "{} has no key {}{}"
LACKS_PART = "a {} has no {} for this function to read"
NO_SUCH_KIND = "no object has this kind{}"

_LISTED = 8
_VERY_NEAR = 0.8


def unknown_variable(name: str, scope: Collection[str]) -> str:
    if "-" in name and name.partition("-")[0] in scope:
        return f"unknown variable {name}; to subtract, put spaces around the -"
    hint = did_you_mean(name, scope)
    if not hint and len(own := set(scope) - {"self"} or scope) == 1:
        hint = f"; did you mean {next(iter(own))}?"
    if not hint and scope:
        hint = f"; there are {', '.join(list(scope)[:10])}"
    return f"unknown variable {name}{hint}"


def unwritable(steps: Sequence[object]) -> str | None:
    """Why no write may change what this path leads to in an object, if so."""
    return IDENTITY_FIELD if identifies_object(steps) else None if steps else NEEDS_A_FIELD


def unknown_function(name: str) -> str:
    return f"unknown function {name}{did_you_mean(name, (f.name for f in FUNCTIONS.values()))}"


def argument_count(name: str, function: Function) -> str:
    most = len(function.parameters)
    counts = " or ".join(map(str, range(most - function.optional, most + 1)))
    return f"{name}() takes {'at least ' * function.variadic}{counts} argument{'s' * (most != 1)}"


def misplaced_star() -> str:
    calls = (f"{each.name}(*)" for each in FUNCTIONS.values() if each.takes_star)
    return f"only {', '.join(calls)} takes a *"


def misplaced_distinct() -> str:
    names = (each.name for each in FUNCTIONS.values() if each.form == "aggregate")
    return f"DISTINCT works only in {', '.join(names)}"


def unknown_field(holder: str, schemas: Sequence[Schema], key: str, elsewhere: str = "") -> str:
    """`holder` is what the query calls the value. `elsewhere` is a path that has such a key."""
    from difflib import get_close_matches  # only failures pay for the import

    names = sorted({name for schema in schemas for name in schema.fields})
    if not names:
        return f"{holder} is {_described(schemas)}, and has no field {key}"
    if key.partition("-")[0] in names:
        hint = "; to subtract, put spaces around the -"
    elif elsewhere and not get_close_matches(key, names, 1, _VERY_NEAR):
        hint = f"; did you mean {elsewhere}?"
    else:
        hint = did_you_mean(key, names) or f"; it has {_listed(names)}" * (len(names) <= _LISTED)
    return f"{holder} has no field {key}{hint}"


def path_to(key: str, schemas: Iterable[Schema]) -> str:
    """The shortest way down to a field of this name, as in `.template.spec.containers`."""
    pending = deque((schema, "") for schema in schemas)
    seen: set[Schema] = set()
    while pending:
        schema, path = pending.popleft()
        if key in schema.fields:
            return f"{path}.{key}"
        for name, below in sorted(schema.fields.items(), key=lambda each: each[0] != "spec"):
            if below.element not in seen and name != "managedFields":
                seen.add(below.element)
                pending.append((below.element, f"{path}.{name}{'[*]' * (below.type == 'array')}"))
    return ""


def not_a_list(holder: str, schemas: Sequence[Schema]) -> str:
    return f"{holder} is {_described(schemas)}, not a list"


def impossible(field: str, schemas: Sequence[Schema], value: object) -> str:
    """For a value that the field cannot have, or cannot be compared with."""
    allowed = sorted({str(each) for schema in schemas for each in schema.enum} - {""})
    if allowed:
        hint = did_you_mean(value, allowed) if isinstance(value, str) else ""
        return f"{field} never has this value{hint or f'; it is one of {_listed(allowed)}'}"
    lists = any(schema.type == "array" for schema in schemas)
    hint = "; to test its elements, put [*] after the list" if lists else ""
    return f"{field} is {_described(schemas)}, so this comparison can never hold{hint}"


def _described(schemas: Iterable[Schema]) -> str:
    words = {"a time" if each.format == "date-time" else each.described for each in schemas}
    return " or ".join(sorted(words))


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
