"""openCypher's operators, literals and functions, with values worked out from its specification."""

import json
import math

import pytest

from kubewright.language.syntax.source import QueryError
from tests.harness.offline import ask
from tests.language.test_expressions import table, value


@table(r"""
[true XOR true, true XOR false, true XOR null, true XOR true XOR true] ==> [false,true,null,true]
[true OR true XOR true, true XOR true AND false, NOT true XOR true] ==> [true,true,true]
[2 ^ 3, 2 ^ 3 ^ 2, -3 ^ 2, 2 * 3 ^ 2, 4 ^ -0.5, 2 ^ null] ==> [8.0,64.0,9.0,18.0,0.5,null]
[+1, - -1, +x.count, 1 - +2] ==> [1,1,2,-1]
[0x1F, -0x10, 0o17, .5, -.5e1, 1E2, 017] ==> [31,-16,15,0.5,-5.0,100.0,17]
[-9223372036854775808, 0x7FFFFFFFFFFFFFFF] ==> [-9223372036854775808,9223372036854775807]
["a\r\f", "\u00e9", "\uD83D\uDE00", "\U0001F600", "\\u0041"] ==> ["a\r\f","é","😀","😀","\\u0041"]
["a cat" =~ "\bcat", "bobcat" =~ "\bcat", "\user"] ==> [true,false,"\\user"]
[{`a``b`: 1}, $`n`] ==> [{"a`b":1},5]
[null IS NULL IS NULL, 1 IN [1] IS NOT NULL, "a" STARTS WITH "a" IN [true]] ==> [false,true,true]
[false = true IS NULL, 1 + 1 IN [2], NOT 1 IN [2], [1] + [2] IS NULL] ==> [true,true,true,false]
[null IN [], NOT null IN [], null IN [1], [1] IN [[1]]] ==> [false,true,null,true]
[v IN [null, null] | v IN x.empty] ==> [false,false]
[x IN [1], x IN [] OR true, 2] ==> [false,true,2]
[x IN [1] IS NULL AND true, true IN [true]] ==> [false,true]
[false < true, true <= true, false > true, true < 1] ==> [true,true,false,null]
[[1, 2] < [1, 3], [1] < [1, 0], [2] > [1, 9], [] < [null]] ==> [true,true,true,true]
[1] >= [1] ==> true
[[1, null] < [1, 2], [1, null] < [2, 1], ["a"] < [true], [[1]] < [[2]]] ==> [null,true,null,true]
[[null] = [null], {a: null} = {a: null}, [1] = [1.0]] ==> [true,true,true]

[[1, 2, 3][1..], [1, 2, 3][..-1], [1, 2, 3][..], [1, 2, 3][-2..9]] ==> [[2,3],[1,2],[1,2,3],[2,3]]
[[1, 2][1..1], [1, 2][2..0], [1, 2][null..], x.none[0..1]] ==> [[],[],null,null]
[x.items[0..2][1].n, x.items[1..].n, x.items[x.count - 1..x.count][0..1].n] ==> [2,[2],[2]]
[single(i IN [1, 2] WHERE i = 1), single(i IN [1, 1] WHERE i = 1)] ==> [true,false]
[single(i IN [] WHERE true), single(i IN [1, null] WHERE i = 1)] ==> [false,null]
single(i IN [1, null, 1] WHERE i = 1) ==> false
[reduce(t = 0, i IN [1, 2, 3] | t * 10 + i), reduce(t = 7, i IN [] | 0)] ==> [123,7]
reduce(t = 0, i IN x.none | 1) ==> null
[v IN [x] | v{.count, .missing, n: 1 + 1}] ==> [{"count":2,"missing":null,"n":2}]
[v IN [{a: 1, b: 2}, null] | v{.*, b: 3}] ==> [{"a":1,"b":3},null]
[v IN [{a: 1}] | [v{v}, v{}]] ==> [[{"v":{"a":1}},{}]]

[head([1, 2]), last([1, 2]), tail([1, 2]), head([]), last([]), tail([])] ==> [1,2,[2],null,null,[]]
[reverse([1, 2]), reverse("ab"), isEmpty(""), isEmpty([null])] ==> [[2,1],"ba",true,false]
[range(1, 3), range(0, 7, 3), range(3, 1), range(3, 0, -2)] ==> [[1,2,3],[0,3,6],[],[3,1]]
[substring("hello", 1), substring("hello", 1, 2), substring("a", 9)] ==> ["ello","el",""]
[left("hello", 2), right("hello", 2), right("a", 9), right("a", 0)] ==> ["he","lo","a",""]
[trim(" a "), ltrim(" a "), rTrim(" a "), trim(null)] ==> ["a","a "," a",null]
[toBoolean(" TRUE "), toBoolean("false"), toBoolean(0), toBoolean(null)] ==> [true,false,false,null]
[toIntegerOrNull("x"), toFloatOrNull("1.5"), toBooleanOrNull("yes")] ==> [null,1.5,null]
[abs(-2), abs(-2.5), abs(quantity("-1Gi")), abs(duration("-1h"))] ==> [2,2.5,"1Gi","PT1H"]
[sign(-0.1), sign(0), sign(9), ceil(1.1), floor(-1.1)] ==> [-1,0,1,2.0,-2.0]
[round(2.5), round(-2.5), round(0.49999999999999994), round(-2.6)] ==> [3.0,-2.0,0.0,-3.0]
[sqrt(9), exp(0), log(e()), log10(1000), degrees(pi())] ==> [3.0,1.0,1.0,3.0,180.0]
[rand() >= 0, rand() < 1, rand() = rand()] ==> [true,true,false]
[properties({a: 1}), timestamp() = 1000 * toInteger(datetime())] ==> [{"a":1},true]
[duration({days: 1, hours: 1.5}), duration({})] ==> ["P1DT1H30M","PT0S"]
""")
def test_an_expression_has_its_value(text, expected):
    assert json.dumps(value(text)) == json.dumps(json.loads(expected))


def test_angles():
    text = (
        "[sin(1), cos(1), tan(1), cot(1), asin(1), acos(0), atan(1), atan2(1, 0), haversin(pi())]"
    )
    right = math.pi / 2
    expected = [0.841471, 0.540302, 1.557408, 0.642093, right, right, right / 2, right, 1]
    assert value(f"{text} + radians(90)") == pytest.approx([*expected, right], abs=1e-6)


@table(r"""
1 XOR true ==> needs a boolean
"a" ^ 2 ==> ^ does not work on a string
0 ^ -1 ==> no finite value
10 ^ 400 ==> too large
sqrt(-1) ==> sqrt() has no finite value for -1
log(0) ==> no finite value
ceil("1") ==> needs a number
0x8000000000000001 ==> too large
"\uD83D" ==> is no Unicode character
"abc"[0..1] ==> only a list can be sliced
[1][0.5..] ==> bounds of a slice are integers
range(1, 2, 0) ==> needs a step
range(0, 9000000000000000000) ==> at most 1,000,000 integers
substring("a", -1) ==> 0 or more
left("a", -1) ==> 0 or more
right("a", -1) ==> 0 or more
toBoolean("yes") ==> cannot read a boolean from "yes"
length("abc") ==> size() measures
duration({day: 1}) ==> a duration has years
reduce(t = "a", i IN range(1, 99) | t + t) ==> at most 16,777,216
""")
def test_a_value_that_makes_no_sense_is_an_error(text, expected):
    with pytest.raises(QueryError) as raised:
        value(text)
    assert expected in raised.value.message


async def test_statistics():
    text = """UNWIND [2, 4, 4, 4, 5, 5, 7, 9, null] AS n RETURN stDevP(n), stDev(n),
        percentileDisc(n, 0.5),
        percentileCont(n, 0.5), percentileDisc(n, 0), percentileCont(n, 1)"""
    assert (await ask([], text)).rows == [pytest.approx([2, (32 / 7) ** 0.5, 4, 4.5, 2, 9])]
    nothing = "UNWIND [] AS n RETURN stDev(n), percentileDisc(n, 0.5)"
    assert (await ask([], nothing)).rows == [[0.0, None]]
    sizes = 'UNWIND ["1Gi", "3Gi"] AS n RETURN percentileCont(n, 0.5)'
    assert (await ask([], sizes)).rows == [["2Gi"]]
    with pytest.raises(QueryError, match="from 0 to 1, not 95"):
        await ask([], "UNWIND [1] AS n RETURN percentileDisc(n, 95)")
