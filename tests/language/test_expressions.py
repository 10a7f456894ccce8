"""Each line of a table is an expression, `==>`, and its value as JSON or a part of its error."""

import json
from zoneinfo import ZoneInfo

import pytest

from kubewright.engine.compile.compiler import parse
from kubewright.language.environment import Env
from kubewright.language.evaluator import Expression
from kubewright.language.syntax.source import QueryError
from kubewright.language.values.basic import plain
from kubewright.language.values.times import StatementTime, Time

NOW = Time.parse("2030-01-06T23:30:00Z").seconds
X = {
    "three": "3",
    "none": None,
    "yes": True,
    "count": 2,
    "map": {"a.b/c": 1, "cost-centre": 2, "empty": {}},
    "items": [{"n": 1, "ports": [{"p": 80}]}, {"n": 2, "ports": [{"p": 81}, {"p": 82}]}, {}],
    "empty": [],
    "made": "2030-01-01T00:00:00.9Z",
}


def value(text, clock=None):
    (statement,) = parse(f"WITH 1 AS x RETURN {text} AS v")
    env = Env(clock or StatementTime(NOW), {"n": 5})
    return plain(Expression(statement.tree.returns.items[0].expr).evaluate({"x": X}, env))


def table(text):
    lines = [line.split(" ==> ") for line in text.strip().splitlines() if line]
    return pytest.mark.parametrize(("text", "expected"), lines)


@table(r"""
x.missing = 1 ==> null
x.missing != 1 ==> null
NOT x.missing = 1 ==> null
[x.missing < 1, x.missing CONTAINS "", x.missing =~ "", x.missing IN [1]] ==> [null,null,null,null]
[x.missing = NULL, x.none = NULL, x.three = NULL, NULL = x.none] ==> [true,true,false,true]
[x.none != NULL, "" != NULL, 0 != NULL, x.map.empty != NULL] ==> [false,true,true,true]
[x.none IS NULL, x.three IS NOT NULL, x.none = x.none] ==> [true,true,null]
[EXISTS(x.three), exists(x.none), NOT EXISTS(x.missing.below)] ==> [true,false,true]
[x.three = 3, x.three = 3.0, x.three > 2, 3 = 3.0, 3 <> 4] ==> [true,true,true,true,true]
[x.three = "3.0", "a" = "A", "1Gi" = "1024Mi"] ==> [false,false,false]
["a" < "b", "a" >= "a", true > false, [1] < [2]] ==> [true,true,true,true]
[NOT "a" < "b", "B" < "a", "z" < "é", "" < "a", "web-10" < "web-9"] ==> [false,true,true,true,true]
["a" < 1, NOT "a" < 1, "3" < "a", "1Gi" > "a", true > 0, {} < 1] ==> [null,null,null,null,null,null]
["2030-01-01" < "a", "2030-01-01" > "5", "2030-01-01" > 5, "1Gi" < "7d"] ==> [null,null,null,null]
["2h" < "10h", "90m" > "1h", "2030-01-01" < "2030-01-01T00:00:01Z"] ==> [true,true,true]
["500m" < "1", "2Gi" > "300Mi", "9" < "10", "1Gi" > 1000] ==> [true,true,true,true]
"2030-01-01T01:00:00+02:00" < "2030-01-01T00:00:00Z" ==> true
[x.yes = "true", x.yes = 1, [1] = [1], {a: 1} = {a: 2}] ==> [true,false,true,false]
["a.b" CONTAINS ".", "ab" CONTAINS ".", "ab" CONTAINS "A"] ==> [true,false,false]
[x.items CONTAINS "p:81", x.map CONTAINS "cost", 120 CONTAINS 2] ==> [true,true,true]
["web-12" =~ "\d+", "web" =~ "^e", "WEB" =~ "(?i)web"] ==> [true,false,true]
["ab" STARTS WITH "a", "ab" ENDS WITH "a"] ==> [true,false]
[2 IN [1, "2"], 3 IN [1], 3 IN [1, null], 1 IN x.missing] ==> [true,false,null,null]
[v IN [1, "2", 3, null, [4]] | v IN ["1", 2, [4]]] ==> [true,true,false,null,true]
[v IN [1, 2, 3] | v IN [2, null]] ==> [null,true,null]
[1 < 2 < 3, 1 < 3 < 2] ==> [true,false]

[x.items[*].n = 2, x.items[*].n != 1, x.items[*].n = 3] ==> [true,true,false]
[x.missing[*].n = 1, x.empty[*] != 1, NOT x.missing[*].n = 1] ==> [false,false,true]
[NOT x.items[*].n = 2, x.items[*].n = NULL, x.items[*].n = x.none] ==> [false,true,null]
[x.items[*].ports[*].p = 82, x.items[*].n IN [2], 2 IN x.items[*].n] ==> [true,true,true]
x.items[*].ports[*].p ==> [80,81,82]
x.items.n ==> [1,2]
[x.items[1].n, x.items[-2].n, x.items[9], x.count[0], x.count.a] ==> [2,2,null,null,null]
[x.map.a\.b/c, x.map["a.b/c"], x.map.`a.b/c`, x.map.cost-centre, x["co" + "unt"]] ==> [1,1,1,2,2]

[true OR x.none, false OR x.none, false AND x.none, true AND x.none] ==> [true,null,false,null]
[true OR true AND false, (true OR true) AND false, NOT false AND false] ==> [true,false,false]
CASE x.count WHEN 1 THEN "a" WHEN 2 THEN "b" END ==> "b"
[CASE WHEN x.none THEN 1 ELSE 2 END, CASE WHEN false THEN 1 END] ==> [2,null]
[1 + 2 * 3, 7 / 2, -7 / 2, -7 % 2, 7 / 2.0, x.count - -1, -x.count, $n] ==> [7,3,-3,-1,3.5,3,-2,5]
["a" + 1, [1] + [2] + 3, {a: 1, b: 1} + {b: 2}, 1 + x.none] ==> ["a1",[1,2,3],{"a":1,"b":2},null]
["a\"\\\n\t\d", 'it\'s', "é;//"] ==> ["a\"\\\n\t\\d","it's","é;//"]

[i IN x.items WHERE i.n > 1 | i.n * 10] ==> [20]
[[i IN x.empty], [i IN x.missing]] ==> [[],null]
[any(i IN x.items WHERE i.n = 1), any(i IN x.items WHERE i.n = 3)] ==> [true,null]
[all(i IN x.items WHERE i.n = 1), all(i IN x.items WHERE i.n > 0)] ==> [false,null]
[all(i IN [] WHERE false), none(i IN [1] WHERE i = 2), none(i IN null WHERE i)] ==> [true,true,null]

[coalesce(x.none, 0, 1), size("né"), size(x.items), size(x.map)] ==> [0,2,3,3]
keys(x.map) ==> ["a.b/c","cost-centre","empty"]
[toString(1.5), toString({b: 1, a: [true]})] ==> ["1.5","{\"a\":[true],\"b\":1}"]
[toInteger("42"), toInteger(-1.9), toInteger(quantity("1Ki"))] ==> [42,-1,1024]
toFloat("1e30") ==> 1e30
[toLower("A"), TOUPPER("a"), replace("a-b", "-", ".")] ==> ["a","A","a.b"]
[split("a:b", ":"), join(["a", null, 1], ",")] ==> [["a","b"],"a,1"]
[base64Encode("é"), base64Decode("w6k=")] ==> ["w6k=","é"]
[toLower(x.none), split("a", null), hash(null), datetime(null)] ==> [null,null,null,null]
[randomToken(40) =~ "^[A-Za-z0-9]{40}$", randomToken(40) = randomToken(40)] ==> [true,false]
[hash({}), hash({a: 1, b: 2}) = hash({b: 2, a: 1})] ==> ["44136fa355b3678a1146ad16f7e8649e",true]
[quantity("250m") + "1", quantity("1Gi") * 1.5] ==> ["1.25","1.5Gi"]
quantity("1Gi") / quantity("256Mi") ==> 4.0
[toString(quantity("2000Mi")), join([quantity("1025Mi")], "")] ==> ["2000Mi","1025Mi"]
[quantity("100m") * 0.031, quantity("100m") * 0.031 * 1000] ==> ["3100000n","3.1"]
[quantity("1Gi") * 0.01, quantity("1500M"), quantity("-1n")] ==> ["10737418.24","1500M","-1n"]
[quantity("2000Mi") CONTAINS "2000", toString([quantity("1100k")])] ==> [true,"[\"1100k\"]"]
hash([quantity("1Gi") * 0.01, quantity("1u")]) = hash(["10737419", "1000n"]) ==> true
[hash([1.0]) = hash([1]), hash(1.5) = hash(1), hash("1") = hash(1)] ==> [true,false,false]
[quantity("1Gi") = "1024Mi", quantity("1") < "abc"] ==> [true,null]

[datetime(), datetime() - duration("P1DT1H")] ==> ["2030-01-06T23:30:00Z","2030-01-05T22:30:00Z"]
[duration("P1Y1M"), duration("90m"), duration("7d") / 2] ==> ["P395D","PT1H30M","P3DT12H"]
[x.made = datetime("2030-01-01T00:00:00Z"), x.made < datetime()] ==> [true,true]
[x.made < duration("P5D"), x.made < duration("P6D")] ==> [true,false]
[x.three < datetime(), NOT x.three < datetime(), "1d" < datetime()] ==> [null,null,null]
[datetime() - x.made, datetime() - x.made > duration("24h")] ==> ["P5DT23H30M",true]
[datetime().hour, datetime().dayOfWeek] ==> [23,7]
[duration("2w"), duration("1.5h"), duration("P1W")] ==> ["P14D","PT1H30M","P7D"]
[duration("30m1h"), duration("-1.5d"), duration("PT0,5M")] ==> ["PT1H30M","-P1DT12H","PT30S"]
[duration("1s500ms"), duration("2µs") * 2, duration("-PT1H")] ==> ["PT1.5S","PT0.000004S","-PT1H"]
[duration("100ms") < "200ms", datetime() + duration("1.5s")] ==> [true,"2030-01-06T23:30:01Z"]
[datetime("2026-06-01"), datetime("20260601")] ==> ["2026-06-01T00:00:00Z","2026-06-01T00:00:00Z"]
datetime("2026-06-01 12:30") = datetime("2026-06-01T14:30:00.5+0200") ==> true
datetime("20260601T123000Z") = datetime("2026-06-01t07:30-05") ==> true
["2026-06-01" < datetime(), "2030-01-07" < datetime()] ==> [true,false]
["2026-02-30" < datetime(), duration("0")] ==> [null,"PT0S"]
""")
def test_an_expression_has_its_value(text, expected):
    assert json.dumps(value(text)) == json.dumps(json.loads(expected))


@table(r"""
1 / 0 ==> division by zero
9223372036854775807 + 1 ==> too large
toInteger(1e30) ==> too large
x.three * 2 ==> convert with toInteger()
toInteger("1x") ==> cannot read a number from "1x"
quantity("lots") ==> a quantity looks like
duration("2 weeks") ==> a duration looks like
duration("90") ==> a duration looks like
duration("1M") ==> a duration looks like
datetime("2030-13-01") ==> a time looks like
datetime("01/06/2030") ==> a time looks like
base64Decode("?") ==> needs base64
toLower(x.count) ==> needs a string, not 2
"a" =~ "(" ==> not an RE2 regular expression
"a" =~ x.three + "(" ==> not an RE2 regular expression
NOT x.count ==> a condition is true or false
1 IN x.count ==> IN needs a list
$m ==> no value was given for $m
""")
def test_a_value_that_makes_no_sense_is_an_error(text, expected):
    with pytest.raises(QueryError) as raised:
        value(text)
    assert expected in raised.value.message


def test_hours_and_days_are_those_of_the_time_zone():
    clock = StatementTime(NOW, ZoneInfo("Asia/Tokyo"))
    assert value("[datetime().hour, datetime().dayOfWeek]", clock) == [8, 1]
    assert clock.wake_at == NOW + 1800


def test_a_time_has_each_of_cyphers_parts():
    parts = "year quarter month week weekYear day ordinalDay dayOfQuarter dayOfWeek hour minute"
    read = ", ".join(f'datetime("2027-01-02T03:04:05Z").{each}' for each in parts.split())
    assert value(f"[{read}]") == [2027, 1, 1, 53, 2026, 2, 2, 2, 6, 3, 4]
    assert value('datetime("2030-05-03T00:00:07Z").dayOfQuarter') == 33
    assert value("[datetime().second, datetime().epochSeconds]") == [0, NOW]


@pytest.mark.parametrize(("part", "seconds"), [("year", 1795), ("minute", 55), ("second", 1)])
def test_the_clock_wakes_when_a_part_of_the_present_may_turn(part, seconds):
    value(f"datetime().{part}", clock := StatementTime(NOW + 5))
    assert clock.wake_at == NOW + 5 + seconds


def test_durations_divide_and_wake_the_clock_at_the_next_whole_number():
    assert value('duration("36h") / duration("1d")', clock := StatementTime(NOW)) == 1.5
    assert clock.wake_at is None
    days = 'toInteger((datetime() - x.made) / duration("1d"))'
    assert value(days, clock) == value(days, StatementTime(clock.wake_at - 1)) == 5
    assert value(days, StatementTime(clock.wake_at)) == 6
    with pytest.raises(QueryError, match="division by zero"):
        value('duration("1d") / duration("0")')


def test_a_time_that_names_no_zone_is_in_the_time_zone():
    clock = StatementTime(NOW, ZoneInfo("Asia/Tokyo"))
    made = '[datetime("2030-01-07"), "2030-01-07T09:00" + duration("0"), datetime(x.made)]'
    assert value(made, clock) == [
        "2030-01-06T15:00:00Z",
        "2030-01-07T00:00:00Z",
        "2030-01-01T00:00:00Z",
    ]
    compared = '["2030-01-07" < datetime(), "2030-01-07" < "2030-01-06T16:00:00Z"]'
    assert (value(compared, clock), value(compared)) == ([True, True], [False, False])
    assert value('"2030-01-08" < datetime()', clock) is False
    assert clock.wake_at == Time.parse("2030-01-07T15:00:01Z").seconds


@pytest.mark.parametrize("operator", ["<", "<=", ">", ">=", "=", "!="])
@pytest.mark.parametrize(
    "form", ['x.made # datetime() - duration("6d")', 'datetime() - x.made # duration("6d")']
)
def test_the_clock_wakes_at_the_second_that_a_comparison_flips(form, operator):
    text, clock = form.replace("#", operator), StatementTime(NOW)
    now = value(text, clock)
    assert (
        value(text, StatementTime(clock.wake_at - 1))
        == now
        != value(text, StatementTime(clock.wake_at))
    )
