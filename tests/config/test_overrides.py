import pytest

from drlrun.config.overrides import parse_override
from drlrun.config.values import DELETE, dotted, nest
from drlrun.core.errors import UsageError


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("k=1e5", [1e5]),
        ("+k=100_000", [100_000]),
        ("++k=[1,{a:'b,c'}]", [[1, {"a": "b,c"}]]),
        ("k=runs/lr=0.1/données", ["runs/lr=0.1/données"]),
        ("k=my_module:Env-v0", ["my_module:Env-v0"]),
        ("k=range(3)", [0, 1, 2]),
        ("k=[1,2],[3]", [[1, 2], [3]]),
        ("k='a,b',c", ["a,b", "c"]),
        ("k==x,é,2", ["=x", "é", 2]),
        ("~k", [DELETE]),
    ],
)
def test_values_are_read_as_meant(text, values):
    override = parse_override(text)
    assert (override.key, override.values, override.sweep) == ("k", values, len(values) > 1)


def test_a_path_with_commas_is_one_value(tmp_path):
    folder = tmp_path / "lr=0.1,seed=0"
    folder.mkdir()
    assert parse_override(f"init_from={folder}").values == [str(folder)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed", "no value"),
        ("=3", "Cannot read"),
        ("k=[1,2", "brackets"),
        ("k=range(0,9,0)", "step other than 0"),
        ("k=range(0)", "no values"),
        ("k=shuffle(range(1000000000000))", "1,000,000,000,000 jobs"),
        ("k=interval(0,1)", "drlrun tune"),
    ],
)
def test_what_cannot_be_read_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        parse_override(text)


def test_layers_stack_without_changing_each_other():
    lower = dotted({"a": {"empty": {}, "b": 1, "by_number": {0: "x"}}})
    assert nest(lower, {"a.empty.new": 2, "a.b": DELETE}) == {"a": {"empty": {"new": 2}, "by_number": {0: "x"}}}
    assert lower["a.empty"] == {}
