"""POMDPX files, against enumeration and tables worked out by hand; and what is refused."""

import random
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from oracles.networks import assert_same, flattened, random_network, tables_of

from trackdown import InputError, pomdp
from trackdown.pomdp.factored.pomdpx import entries

EXAMPLES = Path(__file__).parents[3] / "examples"
TIGER = (EXAMPLES / "tiger.pomdpx").read_text()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (path := tmp_path / "model.pomdpx").write_bytes(content.encode() if isinstance(content, str) else content)
        return pomdp.read(path, **options)

    return read


@pytest.fixture(params=["dense", "listed"])
def either_way(request, monkeypatch):
    if request.param == "listed":
        monkeypatch.setattr(entries, "_MOST_DENSE", 0)


def overriding_entries(table, prefixes, tag, rng):
    """Entries with wildcards and wrong numbers, and then one for each cell that they left wrong."""
    written, lines = np.zeros(table.shape), []

    def add(words, numbers):
        listed = " ".join(map(repr, np.ravel(numbers).tolist()))
        lines.append(f"<Entry><Instance>{' '.join(words)}</Instance><{tag}>{listed}</{tag}></Entry>")

    for _ in range(4):
        picks = [rng.choice(["*", "-", "-", rng.randrange(size)]) for size in table.shape]
        right = table[tuple(slice(None) if pick == "-" else 0 if pick == "*" else pick for pick in picks)]
        add([p if isinstance(p, str) else f"{prefix}{p}" for p, prefix in zip(picks, prefixes, strict=True)], right)
        for cell in np.ndindex(table.shape):
            if all(pick in ("*", "-", own) for pick, own in zip(picks, cell, strict=True)):
                written[cell] = right[tuple(own for pick, own in zip(picks, cell, strict=True) if pick == "-")]
    for cell in np.argwhere(written != table).tolist():
        add([f"{prefix}{own}" for prefix, own in zip(prefixes, cell, strict=True)], table[tuple(cell)])
    return "\n".join(lines)


def as_pomdpx(network, rng):
    def section(tag, tables):
        kind, numbers = ("Func", "ValueTable") if tag == "RewardFunction" else ("CondProb", "ProbTable")
        yield f"<{tag}>"
        for name, parents, table in tables:
            prefixes = [each.removeprefix("next_")[0] for each in [*parents, name][: table.ndim]]
            yield f"<{kind}><Var>{name}</Var><Parent>{' '.join(parents) or 'null'}</Parent><Parameter>"
            yield f"{overriding_entries(table, prefixes, numbers, rng)}</Parameter></{kind}>"
        yield f"</{tag}>"

    def declared(tag, name, attributes):
        return f"<{tag} {attributes}><NumValues>{network.sizes[name]}</NumValues></{tag}>"

    lines = ["<pomdpx><Discount>0.9</Discount><Variable>"]
    for name in network.states:
        flag = str(name in network.observed).lower()
        lines.append(declared("StateVar", name, f'vnamePrev="{name}" vnameCurr="next_{name}" fullyObs="{flag}"'))
    lines += [declared("ObsVar", name, f'vname="{name}"') for name in network.sensors]
    lines += [declared("ActionVar", name, f'vname="{name}"') for name in network.actions]
    lines += [*(f'<RewardVar vname="{name}"/>' for name, _, _ in network.rewards), "</Variable>"]
    lines += [*section("InitialStateBelief", network.start), *section("StateTransitionFunction", network.transitions)]
    lines += [*section("ObsFunction", network.emissions), *section("RewardFunction", network.rewards), "</pomdpx>"]
    return "\n".join(lines)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("seed", range(20))
def test_random_networks_with_wildcards(read, seed):
    network = random_network(seed)
    assert_same(tables_of(read(as_pomdpx(network, random.Random(seed)))), flattened(network))


@pytest.mark.usefixtures("either_way")
def test_the_tiger_is_that_of_the_other_format(read):
    model, other = read(TIGER), pomdp.read(EXAMPLES / "tiger.pomdp")
    assert_same(tables_of(model), tables_of(other))
    assert (list(model.actions), model.discount) == (list(other.actions), other.discount)
    assert pomdp.marginals(model) == {"tiger": {"left": 0.5, "right": 0.5}}
    assert read(TIGER.replace("<Discount>0.95</Discount>", ""), discount=0.5).discount == 0.5


def test_a_large_flat_model_stays_sparse(read):
    text = re.sub("<ValueEnum>left right</ValueEnum>", "<NumValues>50000</NumValues>", TIGER)
    text = text.replace("* * -</Instance><ProbTable>uniform", "* * s7</Instance><ProbTable>1")
    text = text.replace("listen - -</Instance><ProbTable>identity", "* - -</Instance><ProbTable>identity")
    text = re.sub("<Entry><Instance>(listen -|open).*", "", text)
    assert read(text, megabytes=100).step("s123", "listen")[::2] == ("s123", -1)


SAME = {
    "crlf": TIGER.replace("\n", "\r\n"),
    "mark": "\ufeff" + TIGER,
    "blank lines first": "\n\n" + TIGER,
    "utf-16": TIGER.replace("UTF-8", "UTF-16").encode("utf-16"),
    "latin-1": TIGER.replace("UTF-8", "ISO-8859-1").replace("door", "t\xfcr").encode("latin-1"),
    "namespace": TIGER.replace("<pomdpx", '<pomdpx xmlns="urn:pomdpx"'),
    "comments": TIGER.replace("0.85 0.15", "8.5e-1 <!-- or --> <![CDATA[.15]]>"),
    "capitals": TIGER.replace("identity", " Identity\n"),
    "rounded": TIGER.replace("0.85 0.15", "0.8499983 0.1499997"),
}


@pytest.mark.parametrize("name", SAME)
def test_other_ways_to_save_it(read, name):
    assert_same(tables_of(read(SAME[name])), tables_of(read(TIGER)))


DEFECTS = [
    ('type="TBL"', 'type="DD"', r"line \d+: decision diagrams are not read"),
    ("<Entry>", "<DAG/><Entry>", "decision diagrams"),
    ("<pomdpx", '<!DOCTYPE pomdpx [<!ENTITY a "aaaa">]><pomdpx', "DOCTYPE"),
    ("</pomdpx>", "", "not well-formed XML .*line"),
    ("UTF-8", "UTF-9", "not well-formed"),
    ("<Discount>0.95</Discount>", "", "`discount`"),
    ("<Discount>0.95", "<Discount>0,95", "line 4: .*point for decimals"),
    ("<Discount>0.95", "<Discount>1.5", "from 0 to 1"),
    ("<Variable>", "<Horizon>5</Horizon><Variable>", "not <Horizon>"),
    ("<Entry>", "0.5<Entry>", "stray text"),
    ('fullyObs="false"', 'fullyobs="true"', "not 'fullyobs'"),
    ('fullyObs="false"', 'fullyObs="yes"', "fullyObs must be"),
    ('vname="roar"', 'vname="act"', "name of its own"),
    ("left right", "left left", "named twice"),
    ("<ValueEnum>left right</ValueEnum>", "<NumValues>99999999999</NumValues>", "limit of 2,000,000"),
    ("<ValueEnum>left right</ValueEnum>", "<NumValues>20000</NumValues>", "over 20,000,000 entries"),
    ("0.85 0.15 0.15 0.85", "0.85 0.15 0.15", "takes 4 numbers, not 3"),
    ("0.15 0.85", "0.15 0.8", r"line \d+: the table of roar where act='listen', tiger_1='right' .* sum to 0.95,"),
    ("0.15 0.85", "-0.15 1.15", "the probability -0.15"),
    ("-100 10", "-inf 10", "finite numbers, not '-inf'"),
    ("-100 10", "uniform", "a reward must be a number"),
    ("listen - -", "listen * -", "`identity` needs"),
    ("listen - -", "lisen - -", r"line \d+: unknown act value 'lisen'"),
    ("listen - -", "- -", "one word for each of: act tiger_0 tiger_1"),
    ("act tiger_1", "act tiger_0", "parents here can be act tiger_1; not 'tiger_0'"),
    ("<Var>tiger_1", "<Var>tiger_0", "<Var> must be one variable"),
    ("<RewardVar", '<ObsVar vname="smell"><NumValues>2</NumValues></ObsVar><RewardVar', "<CondProb> for smell"),
    ("<RewardVar", "<ObsVar/>" * 200 + "<RewardVar", "limit of 200"),
]


@pytest.mark.parametrize(("right", "wrong", "message"), DEFECTS, ids=range(len(DEFECTS)))
def test_defects_are_named(read, right, wrong, message):
    assert right in TIGER
    with pytest.raises(InputError, match=rf"model\.pomdpx: .*({message})"):
        read(TIGER.replace(right, wrong, 1))


def test_entries_that_would_take_too_long(read):
    text = TIGER.replace("<ValueEnum>left right</ValueEnum>", "<NumValues>2000</NumValues>")
    with pytest.raises(InputError, match="two billion cells"):
        read(re.sub(r"<Entry><Instance>\* \* -.*", lambda entry: entry[0] * 200, text))


def test_the_limit_on_memory_holds_for_both_formats(read, tmp_path):
    text = re.sub("<Entry><Instance>(listen -|open).*", "", TIGER)
    with pytest.raises(InputError, match=r"would take about \d+ MB, and the limit is 30;"):
        read(text.replace("<ValueEnum>left right</ValueEnum>", "<NumValues>1000</NumValues>"), megabytes=30)
    (path := tmp_path / "dense.mdp").write_text("discount: 0.9 values: reward states: 1000 actions: 2 T: * uniform")
    with pytest.raises(InputError, match=r"would take about \d+ MB, and the limit is 30;"):
        pomdp.read(path, megabytes=30)


WORDS = [
    "",
    "*",
    "-",
    "null",
    "identity",
    "uniform",
    "0",
    "1",
    "-1",
    "1e308",
    "1e-320",
    "nan",
    "9" * 30,
    "&",
    "\0",
    "é",
]


def mutated(text, rng):
    """With a few words or lines replaced, dropped or repeated. Tags are mostly spared, to get past the parser."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        pattern = rng.choice([r"(?<=[> \"])[^<>\s\"=]+(?=[< \"])"] * 6 + [r"<(\w+)[^<]*</\1>", r".*\n", r"."])
        found = list(re.finditer(pattern, text))
        place, other = rng.choice(found), rng.choice(found)[0]
        new = rng.choice([other, other, "", f"{place[0]} {other}", rng.choice(WORDS)])
        text = text[: place.start()] + new + text[place.end() :]
    return text


@pytest.mark.usefixtures("either_way")
def test_mutations_are_read_or_refused(read):
    rng = random.Random(0)
    samples = [TIGER, *(as_pomdpx(random_network(seed), rng) for seed in (1, 2, 3))]
    accepted = 0
    for _ in range(400):
        with suppress(InputError):
            _, moves, emissions, rewards = tables_of(read(mutated(rng.choice(samples), rng), megabytes=50))
            assert np.allclose(moves.sum(axis=2), 1)
            assert np.allclose(emissions.sum(axis=2), 1)
            assert np.isfinite(rewards).all()
            accepted += 1
    assert 20 < accepted < 300
