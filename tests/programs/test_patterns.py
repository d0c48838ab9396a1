"""The `re` helpers answer as Python's own do."""

import random
import re
import warnings

from cgtui.programs.sandbox import patterns

ATOMS = r"a b . \w \d \s \b \W \S ^ $ [ab] [^a] (a) (?P<n>b) (a|b) (?:ab|a) (?=a) \1 é \n (b)? \Z".split()
REPEATS = ["", "", "", "*", "+", "?", "*?", "{2}", "{,2}"]


def test_random_patterns_agree_with_python():
    chance, compared = random.Random(3), 0
    while compared < 3000:
        pattern = "".join(chance.choice(ATOMS) + chance.choice(REPEATS) for _ in range(chance.randint(1, 3)))
        text = "".join(
            chance.choices(chance.choice(["aabA1 \n—", "abÉé٣ \n\x0b\xa0"]), k=chance.randint(0, 8))
        )
        flags = chance.choice([0, 0, re.I, re.M, re.S, re.I | re.M])
        try:
            with warnings.catch_warnings(action="ignore"):
                python = re.compile(pattern, flags)
        except re.error:
            continue
        compared += 1
        case, most = (pattern, int(flags), text), chance.choice([0, 0, 1])
        template = r"…\g<0>\n" + r"\1" * bool(python.groups)
        for how in ("search", "match", "fullmatch"):
            found, match = patterns.find(*case, how), getattr(python, how)(text)
            assert (found and (found[0][1:], found[1][0])) == (match and ([*match.groups()], match.span())), (
                case
            )
        assert patterns.findall(*case) == python.findall(text), case
        assert patterns.split(*case, most) == python.split(text, most), case
        assert patterns.sub(*case, template, most) == python.sub(template, text, most), case
