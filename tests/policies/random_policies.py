"""Seeded policies that read only the written object, and objects that lack fields at random."""

import json

TEXTS = ["a", "b", "", "ab", "7", "07", "1.5", "1e3", "true", "50%", "2Gi", "é", 'q"uo\\te', "it's"]
ODD_TEXTS = ["two\nlines", "t\tab\r", "\x1b[0m\u2028", "x" * 1100, "\U0001f600", "a[1]"]
INTEGERS = [0, 1, 7, 80, 1000, -1]
QUANTITIES = ["500m", "1", "0.5", "2Gi", "1e3", "1000", "2048Mi"]
KEYS = ["a", "b", "x.io/y", "namespace", "in"]

_TEXT, _INT32 = {"type": "string"}, {"type": "integer", "format": "int32"}
_EITHER = {"x-kubernetes-int-or-string": True}
_FIELDS = {
    "text": _TEXT,
    "namespace": _TEXT | {"nullable": True},
    "count": _INT32,
    "share": {"type": "number"},
    "flag": {"type": "boolean"},
    "either": _EITHER,
    "words": {"type": "array", "items": _TEXT | {"nullable": True}, "nullable": True},
    "map": {"type": "object", "additionalProperties": _TEXT},
}
_PARTS = {"type": "array", "items": {"type": "object", "properties": _FIELDS}}
_SPEC = {"type": "object", "properties": _FIELDS | {"parts": _PARTS}, "nullable": True}
SAMPLES = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "samples.example.dev"},
    "spec": {
        "group": "example.dev",
        "scope": "Namespaced",
        "names": {"kind": "Sample", "plural": "samples"},
        "versions": [
            {"name": "v1", "served": True, "storage": True}
            | {"schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": _SPEC}}}}
        ],
    },
}


class Objects:
    def __init__(self, chance):
        self.chance = chance
        self.pick = chance.choice

    def some(self, **fields):
        return {key: value for key, value in fields.items() if self.chance.random() < 0.7}

    def few(self, make):
        return [make() for _ in range(self.pick([0, 1, 2, 3, 3, 12]))]

    def text(self):
        return self.pick(ODD_TEXTS if self.chance.random() < 0.1 else TEXTS)

    def part(self):
        return self.some(
            text=self.text(),
            namespace=self.pick([None, self.text()]),
            count=self.pick(INTEGERS),
            share=self.pick([0.5, 1, 1.5, 7]),
            flag=self.pick([True, False]),
            either=self.pick([*INTEGERS, *TEXTS]),
            words=self.pick([None, *[self.few(lambda: self.pick([None, *TEXTS]))] * 4]),
            map={key: self.text() for key in self.some(**dict.fromkeys(KEYS))},
        )

    def sample(self):
        spec = self.part() | self.some(parts=self.few(self.part))
        return self.pick([{}, {"spec": None}, *[{"spec": spec}] * 8])

    def container(self, name):
        sizes = self.some(cpu=self.pick(QUANTITIES[:3]), memory=self.pick(QUANTITIES))
        probe = {"tcpSocket": {"port": self.pick([80, 7, "http", "1k"])}}
        env = self.few(lambda: {"name": self.pick("AB")} | self.some(value=self.text()))
        return {"name": name, "image": self.pick(["app", "app:1"])} | self.some(
            resources=self.pick([{"limits": sizes}, {"requests": sizes}, {}]),
            ports=[{"containerPort": 80 + ord(name[0])}][: self.pick([0, 1])],
            env=env,
            args=self.few(self.text),
            securityContext=self.some(runAsNonRoot=self.pick([True, False]), runAsUser=7),
            readinessProbe=probe,
        )

    def pod(self):
        spec = {"containers": list(map(self.container, "abc"[: self.pick([1, 2, 3])]))}
        spec |= self.some(
            hostNetwork=self.pick([True, False]), priority=0, enableServiceLinks=False
        )
        annotations = {key: self.text() for key in self.some(**dict.fromkeys(KEYS))}
        return {"metadata": {"annotations": annotations}, "spec": spec}


def _in_sample(at):
    return {
        "text": [
            f"{at}.text",
            f"{at}.namespace",
            f"{at}.map.a",
            f"{at}.map.x.io/y",
            f"{at}.words[0]",
        ],
        "integer": [f"{at}.count"],
        "flag": [f"{at}.flag"],
        "size": [f"{at}.either", f"{at}.share", f"{at}.count"],
        "either": [f"{at}.either"],
        "texts": [f"{at}.words", f"keys({at}.map)", f"{at}.words[*]"],
    }


def _in_container(at):
    sizes = [
        f"{at}.resources.{side}.{of}" for side in ("limits", "requests") for of in ("cpu", "memory")
    ]
    return {
        "text": [f"{at}.name", f"{at}.image", f"{at}.env[-1].value", sizes[0], sizes[3]],
        "integer": [f"{at}.ports[0].hostPort", f"{at}.securityContext.runAsUser"],
        "flag": [f"{at}.securityContext.runAsNonRoot"],
        "size": [*sizes, *(f"quantity({each})" for each in sizes)],
        "either": [f"{at}.readinessProbe.tcpSocket.port"],
        "texts": [f"{at}.args", f"{at}.env[*].value", f"{at}.env.name"],
    }


def _in_pod(at):
    own = {
        "text": [f"{at}.name", f"{at}.spec.serviceAccountName", f"{at}.metadata.annotations.a"],
        "flag": [f"{at}.spec.hostNetwork", f"{at}.spec.enableServiceLinks"],
        "texts": [f"keys({at}.metadata.annotations)", f"containers({at})[*].env[*].value"],
    }
    return _merged(own, _in_container(f"{at}.spec.containers[0]"))


def _merged(a, b):
    return {key: a.get(key, []) + b.get(key, []) for key in {**a, **b}}


class Statements:
    def __init__(self, chance, kind):
        self.chance = chance
        self.pick = chance.choice
        self.is_pod = kind == "pods"

    def of(self, *makers):
        return self.pick(makers)()

    def quoted(self):
        return json.dumps(self.pick([*TEXTS, *ODD_TEXTS[:3]]))

    def text(self, scope, depth=2):
        if not depth or self.chance.random() < 0.6:
            return self.pick(scope["text"])
        text, below = lambda: self.text(scope, depth - 1), depth - 1
        return self.of(
            lambda: f"({text()} + {self.quoted()})",
            lambda: f"({text()} + {self.pick(scope['either'] + scope['flag'])})",
            lambda: f"coalesce({text()}, {self.of(text, self.quoted)})",
            lambda: f"toString({self.integer(scope, below)})",
            lambda: f"replace({text()}, 'a', {self.quoted()})",
            lambda: f"join({self.pick(scope['texts'])}, ', ')",
            lambda: f"split({text()}, '.')[{self.pick([0, 1, -1])}]",
            lambda: f"CASE WHEN {self.condition(scope, below)} THEN {text()} END",
            lambda: f"CASE {text()} WHEN 'a' THEN 'first' WHEN '7' THEN null ELSE {text()} END",
        )

    def integer(self, scope, depth=2):
        if not depth or self.chance.random() < 0.5:
            return self.pick(scope["integer"])
        return self.of(
            lambda: f"size({self.text(scope, depth - 1)})",
            lambda: f"size({self.texts(scope, depth - 1)})",
            lambda: f"({self.integer(scope, depth - 1)} {self.pick('+-*/%')} {self.pick([2, 7])})",
            lambda: f"coalesce({self.integer(scope, depth - 1)}, 1)",
        )

    def texts(self, scope, depth=2):
        if not depth or self.chance.random() < 0.6:
            return self.pick(scope["texts"])
        texts = self.pick(scope["texts"])
        return self.of(
            lambda: f"[{self.quoted()}, {self.text(scope, depth - 1)}]",
            lambda: f"[{self.quoted()}, {self.quoted()}]",
            lambda: f"(coalesce({texts}, []) + {self.text(scope, 0)})",
            lambda: f"[w IN {texts} WHERE w != {self.quoted()} | w + '!']",
        )

    def condition(self, scope, depth=2):
        below, order = max(depth - 1, 0), self.pick(["=", "!=", "<", "<=", ">", ">="])
        equal, number = self.pick(["=", "!="]), self.pick([*INTEGERS, 0.5])
        text, texts = self.text(scope, below), self.texts(scope, below)
        search = self.pick(["CONTAINS", "STARTS WITH", "ENDS WITH"])
        anything = self.pick([each for paths in scope.values() for each in paths])
        simple = [
            f"{text} {equal} {self.pick([self.quoted(), self.text(scope, 0), number, 'true'])}",
            f"{text} {search} {self.pick([self.quoted(), self.text(scope, 0)])}",
            text + r' =~ "^\d|\\\\|[ab]$"',
            f"{text} {order} {self.pick([number, json.dumps('2Gi')])}",
            f"{self.integer(scope, below)} {order} {number}",
            f"{self.pick(scope['size'])} {order} {self.pick([number, self.pick(scope['size'])])}",
            f"{self.pick(scope['size'])} {order} quantity({json.dumps(self.pick(QUANTITIES))})",
            f"{self.pick(scope['either'])} {order} {number}",
            f"{self.pick(scope['either'])} {equal} {self.pick([self.quoted(), text])}",
            f"{anything} IS {self.pick(['', 'NOT '])}NULL",
            self.pick(scope["flag"]),
            f"{self.pick([text, self.quoted(), *scope['either']])} IN {texts}",
            f"({self.pick(scope['texts'])})[*] {self.pick([equal, search])} {text}",
            f"({self.pick(scope['texts'])})[*] IN ['a', '7']",
            f"isEmpty({texts})",
        ]
        if not depth or self.chance.random() < 0.4:
            return self.pick(simple)
        one, other = (self.condition(scope, below) for _ in "12")
        quantifier = self.pick(["any", "all", "none", "single"])
        inner = f"v {equal} {self.quoted()} OR {self.pick(scope['flag'])}"
        return self.pick(
            [
                *[f"NOT ({one})"] * 3,
                *(f"(({one}) {word} ({other}))" for word in ("AND", "OR", "OR", "XOR")),
                f"({one}) IS NULL",
                f"{quantifier}(v IN {texts} WHERE {inner})",
                f"NOT {quantifier}(v IN {texts} WHERE {inner})",
            ]
        )

    def statement(self):
        top = _in_pod if self.is_pod else lambda at: _in_sample(f"{at}.spec")
        scope, clauses = top("self"), []
        if self.chance.random() < 0.2:
            scope = _merged(scope, top("oldSelf"))
            scope["text"] += ["request.user", "request.operation"]
        if self.chance.random() < 0.15:
            clauses += ["MATCH (n:Namespace {name: self.namespace})"]
            scope["text"] += ["n.metadata.labels.team", "n.metadata.annotations.absent"] * 2
        if self.chance.random() < 0.6:
            clauses += [f"UNWIND {'containers(self)' if self.is_pod else 'self.spec.parts'} AS p"]
            inner = (_in_container if self.is_pod else _in_sample)("p")
            scope = _merged(scope, inner) | {"texts": inner["texts"]}
        if self.chance.random() < 0.2:
            clauses += [f"UNWIND {self.texts(scope)} AS word"]
            scope = scope | {"text": scope["text"] + ["word"] * 4, "texts": ["['a', '7']"]}
        clauses += [f"WITH *, {self.text(scope)} AS named WHERE {self.condition(scope)}"]
        columns = [f"'is ' + {self.pick(['named', 'coalesce(named, 1)'])} AS message"]
        columns += self.pick([[], [f"'spec.x[' + {self.integer(scope, 0)} + ']' AS path"]])
        columns += self.pick([[], [], [f"{self.text(scope, 0)} AS also"], ["'HIGH' AS severity"]])
        return f"{' '.join(clauses)} RETURN {', '.join(columns)}"
