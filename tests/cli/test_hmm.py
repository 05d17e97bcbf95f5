"""`trackdown hmm`, from a CSV file to a CSV file."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from trackdown import HMM, hmm

QUAKES = Path(__file__).parents[2] / "examples/earthquakes.csv"
TRUTH = HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], hmm.Sensors(x=hmm.Gaussian([-3, 3], 1), n=hmm.Poisson([1, 6])))
ONE = "--states 2 --restarts 2 --emission x=gaussian"


@pytest.fixture(autouse=True)
def herd(tmp_path, monkeypatch):
    """Two animals whose rows alternate, in herd.csv."""
    monkeypatch.chdir(tmp_path)
    table = TRUTH.sample([60, 60], rng=0).to_frame().swaplevel().sort_index().reset_index().round(2)
    table = table.rename(columns={"state": "truth"}).assign(ID=["007", "7"] * 60, z=np.arange(120) % 7)
    table.loc[5, "x"] = np.nan
    table.to_csv("herd.csv", index=False, na_rep="NA")
    return table


@pytest.fixture
def run(cli):
    return lambda command: cli("hmm", *command.split())


def decoded(outcome, **options):
    assert outcome.code == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), **options)


def test_the_earthquakes_give_the_published_fit(cli):
    options = "--states 2-3 --folds 2 --emission count=poisson --stationary --json"
    found = cli("hmm", "fit", QUAKES, *options.split()).json
    assert (found["log_likelihood"], found["aic"]) == pytest.approx((-329.4603, 676.9206), abs=1e-3)
    rates = [each["estimate"] for each in found["parameters"] if "rate" in each["name"]]
    assert rates == pytest.approx([13.146, 19.721, 29.714], abs=1e-2)
    assert [each["n_states"] for each in found["comparison"]] == [2, 3]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("elk", "step=gamma --emission angle=von-mises --by ID --covariate dist_water", -1884.746642),
        ("hamilton_gnp", "gnp_growth=gaussian --order 4 --shared sd --shared ar --stationary", -181.26339),
        ("fedfunds", "fedfunds=gaussian --shared sd --stationary", -508.63592),
    ],
)
def test_published_models_are_fitted_and_decoded(cli, shared_data, name, options, expected):
    data = shared_data(f"series/{name}.csv")
    found = cli("hmm", "fit", data, *f"--states 2 -o model --json --emission {options}".split()).json
    assert found["log_likelihood"] == pytest.approx(expected, abs=1e-3)
    again = cli("hmm", "decode", "model", data, "-o", "states.csv", "--json").json
    assert again["log_likelihood"] == pytest.approx(found["log_likelihood"])


@pytest.mark.parametrize("options", ["", "--covariate z", "--mean-covariate x=z --order 1 --form plain"])
def test_decoding_remembers_the_ids_and_keeps_the_rows_as_written(run, herd, options):
    fitted = run(f"fit herd.csv {ONE} --emission N=poisson --by id -o model {options}")
    assert "Mean stay" in fitted.out, fitted.err
    outcome = run("decode model herd.csv --draw states.png --axis step --residuals residuals.svg")
    assert [line.rsplit(",", 3)[0] for line in outcome.out.splitlines()] == Path("herd.csv").read_text().splitlines()
    expected = hmm.load("model").smooth(herd.rename(columns={"n": "N"}), by="ID")
    assert decoded(outcome)["p_1"].to_numpy() == pytest.approx(expected[1], abs=1e-6)
    assert (decoded(outcome)["state"] == herd["truth"]).mean() > 0.95
    assert Path("states.png").stat().st_size
    assert Path("residuals.svg").stat().st_size


def test_the_mean_stay_is_that_of_the_rows_and_not_of_an_average_covariate(run):
    # The stays are of 30 rows and of 10, and the last is not seen to end. The mean covariate would give 87 and 3.
    rng, states = np.random.default_rng(0), np.tile([0] * 30 + [1] * 10, 8)
    table = pd.DataFrame({"x": 20 * states + rng.normal(size=320), "z": states + rng.normal(0, 0.3, 320)})
    table.to_csv("spells.csv", index=False)
    lines = run(f"fit spells.csv {ONE} --covariate z").out.splitlines()
    assert [line.split()[-1] for line in lines[-3:-1]] == [f"{240 / 8:.1f}", f"{79 / 7:.1f}"]


def test_a_report_explains_itself_and_has_no_stay_without_a_move(run, herd):
    herd.to_csv("apart.csv", index_label="row")
    report = run(f"fit apart.csv {ONE} --states 1 --folds 0 --by row").out
    assert [line.split()[-1] for line in report.splitlines()[-3:-1]] == ["-", "-"]
    assert all(words in report for words in ("Held out: ", "BIC prefers 2 states", '"Not identified" means'))
    assert "HMM(" not in report


def test_a_european_file_gives_the_same_fit_and_is_answered_in_kind(run, herd):
    text = herd.rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    Path("saved.csv").write_text(f"Our herd\n\n{text}", encoding="utf-8-sig")
    assert run(f"fit saved.csv {ONE} --json -o model").json == run(f"fit herd.csv {ONE} --json").json
    european = decoded(run("decode model saved.csv"), sep=";", decimal=",")
    assert european["p_0"].equals(decoded(run("decode model herd.csv"))["p_0"])


def test_a_single_column_has_empty_lines_for_missing_values(run, herd):
    Path("lone.csv").write_text("x\n" + "".join(f"{'' if np.isnan(x) else x}\n" for x in herd["x"]) + "\n")
    assert run(f"fit lone.csv {ONE} --json -o model").json == run(f"fit herd.csv {ONE} --json").json
    assert len(decoded(run("decode model lone.csv"))) == 120


def test_labels_name_the_states_and_users_text_stays_text(run, herd):
    names = herd["truth"].map({0: "=low", 1: "high"})
    herd.assign(state=names.where(herd.index < 20), **{"@note": "-2+3"}).to_csv("known.csv", index=False)
    assert run(f"fit known.csv {ONE} --by ID --labels state --json -o model").json["states"] == ["=low", "high"]
    rows = decoded(run("decode model known.csv"))
    assert list(rows)[-4:] == ["'@note", "hmm_state", "hmm_p_=low", "hmm_p_high"]
    assert (set(rows["hmm_state"]), set(rows["'@note"])) == ({"'=low", "high"}, {"'-2+3"})
    assert rows["x"].equals(herd["x"])


def test_symbols_factors_and_vectors(run, herd):
    herd.assign(sky=np.where(herd["n"] > 3, "$grey", "none"), side=["l", "l", "r"] * 40).to_csv("more.csv", index=False)
    options = "--emission x,n=full-gaussian --emission sky=categorical --covariate side --states 2 --restarts 1"
    found = run(f"fit more.csv {options} -o model --draw states.png --json").json
    again = run("decode model more.csv -o states.csv --json").json
    assert again["log_likelihood"] == pytest.approx(found["log_likelihood"])


@pytest.mark.parametrize("observed", [["x"], ["x", "n"]])
@pytest.mark.parametrize("covariates", [[], ["z"]])
def test_a_model_learned_in_python_without_sensors_is_decoded(run, herd, observed, covariates):
    fit = hmm.learn(herd[observed + covariates], n_states=2, emission=hmm.Gaussian, covariates=covariates, restarts=1)
    fit.model.save("model")
    found = run(f"decode model herd.csv -o states.csv --json --column {' --column '.join(observed)}").json
    assert found["log_likelihood"] == pytest.approx(fit.log_likelihood)


def test_a_row_of_totals_is_refused(run):
    Path("summed.csv").write_text("year,x\n2001,3\n2002,9\n2003,4\nTotal,16\n")
    assert "line 5, year: 'Total' seems to begin a row of totals" in run(f"fit summed.csv {ONE}").err


def test_a_model_from_python_is_decoded(run, herd):
    model = HMM(TRUTH.start, TRUTH.transition, np.full((2, 7), 1 / 7))
    model.save("model")
    assert "--column" in run("decode model herd.csv").err
    found = run("decode model herd.csv --column z -o states.csv --json").json
    assert found["log_likelihood"] == pytest.approx(120 * np.log(1 / 7))


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ("n", 2.5, "line 9: the observation 2.5 is not a count"),
        ("n", "many", "line 9, n: 'many' is not a number"),
        ("ID", "", "line 9, ID: is empty"),
        ("ID", "NA", "line 9, ID: 'NA' is no id"),
        ("z", "NA", "'z' is missing in line 9"),
    ],
)
def test_a_bad_cell_is_named_by_its_line(run, herd, cell, value, message):
    herd = herd.astype(object)
    herd.loc[7, cell] = value
    herd.to_csv("bad.csv", index=False)
    outcome = run("fit bad.csv --states 2 --emission n=poisson --by ID --covariate z")
    assert (outcome.code, "bad.csv" in outcome.err, message in outcome.err) == (2, True, True), outcome.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"fit herd.csv {ONE} -o herd.csv", "would be written over"),
        (f"fit herd.csv {ONE} --draw states.txt", "picture format"),
        (f"fit herd.csv {ONE} --states 0", "--states must be"),
        (f"fit herd.csv {ONE} --emission n", "COLUMN=FAMILY"),
        (f"fit herd.csv {ONE} --emission x=gamma", "twice"),
        (f"fit herd.csv {ONE} --emission n=poison", "unknown family"),
        (f"fit herd.csv {ONE} --by animal", "no column is called 'animal'"),
        (f"fit herd.csv {ONE} --mean-covariate n=z", "no --emission has"),
        (f"fit herd.csv {ONE} --order 40", "lower --order, or pass --form plain"),
        (f"fit herd.csv {ONE} --emission n=binomial", "its number of trials, as in binomial:trials=10"),
        (f"fit herd.csv {ONE} --states 1 --folds 0 --choose held-out", "use --choose aic or --choose bic"),
        (f"fit herd.csv {ONE} --states 3 --folds 2 --labels truth", "pass --folds 0"),
        ("fit herd.csv --states 2 --emission n=poisson --order 1", "name it in --mean-covariate"),
        ("fit herd.csv --states 2 --emission z=categorical --residuals fit.png", "leave out --residuals"),
        ("decode model herd.csv -o model", "would be written over"),
        ("decode herd.csv herd.csv", "is not a trackdown"),
        ("decode model herd.csv --json", "needs -o"),
    ],
)
def test_bad_arguments_are_refused(run, command, message):
    outcome = run(command)
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err
