"""``trackdown hmm fit``."""

import re
import warnings
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from trackdown.cli.hmm.options import Axis, Data, Draw, ResidualPicture
from trackdown.cli.options import AsJson, Seed
from trackdown.core.errors import ConvergenceWarning, InputError

_MOST_STATES = 100
_FAMILIES = (
    "gaussian, student-t, gamma, log-normal, von-mises, poisson, negative-binomial, binomial:trials=N, categorical, "
    "gaussian-mixture:components=N; for X,Y=... full-gaussian, multinomial"
)


class Form(StrEnum):
    hamilton = "hamilton"
    plain = "plain"


class Method(StrEnum):
    auto = "auto"
    em = "em"
    direct = "direct"


class Criterion(StrEnum):
    bic = "bic"
    aic = "aic"
    held_out = "held-out"


def fit(
    data: Data,
    states: Annotated[list[str], typer.Option(metavar="N", help="How many states; or several to compare, as in 1-4.")],
    emission: Annotated[
        list[str],
        typer.Option(metavar="COLUMN=FAMILY", help=f"An observed column and its law; repeat it. {_FAMILIES}."),
    ],
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Each id in this column is a sequence.")] = None,
    covariate: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="It affects the switches between states; repeat it.")
    ] = None,
    mean_covariate: Annotated[
        list[str] | None,
        typer.Option(metavar="[OBSERVED=]COLUMN", help="It affects the mean of each observed column, or of one."),
    ] = None,
    order: Annotated[int, typer.Option(min=0, help="The mean depends on so many earlier observations.")] = 0,
    form: Annotated[
        Form, typer.Option(help="With --order: regress on their deviations from their states' means, or on themselves.")
    ] = Form.hamilton,
    shared: Annotated[
        list[str] | None, typer.Option(metavar="PARAMETER", help="The same in all states, such as sd, ar or step.sd.")
    ] = None,
    stationary: Annotated[bool, typer.Option("--stationary", help="Start in the long-run distribution.")] = False,
    labels: Annotated[str | None, typer.Option(metavar="COLUMN", help="Known states; blank where unknown.")] = None,
    prior: Annotated[float, typer.Option(min=0, help="The weight of a weak prior, in observations a state.")] = 0,
    method: Annotated[Method, typer.Option(help="EM, or direct maximum likelihood.")] = Method.auto,
    restarts: Annotated[int, typer.Option(min=1, max=10_000, help="How many random starts to try.")] = 10,
    choose: Annotated[Criterion, typer.Option(help="What picks among several numbers of states.")] = Criterion.bic,
    folds: Annotated[
        int | None,
        typer.Option(min=0, max=1000, help="Parts to hold out in turn, in comparing them.", show_default="5"),
    ] = None,
    seed: Seed = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Save the model, for `hmm decode`.")
    ] = None,
    draw: Draw = None,
    axis: Axis = None,
    residuals: ResidualPicture = None,
    as_json: AsJson = False,
) -> None:
    """Fit a hidden Markov model to a CSV file, and print its parameters with their standard errors."""
    from trackdown import hmm
    from trackdown.cli import terminal
    from trackdown.cli.hmm import columns, models, pictures, reports
    from trackdown.cli.hmm.sheets import Sheet
    from trackdown.core.storage.files import check_outputs

    counts = _counts(states)
    families, sensors = columns.requested(emission)
    on_means = columns.mean_covariates(mean_covariate or [], sensors)
    covariates = [*(covariate or []), *(name for names in on_means.values() for name in names)]
    check_outputs([output, draw, residuals], [data])
    pictures.check(sensors, draw, residuals)
    sheet = Sheet.read(data, [*columns.names_in(sensors), *covariates, labels, axis], by)
    with sheet.blamed(), terminal.showing_progress() as progress, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The report says so.
        table = columns.covariates(sheet, dict.fromkeys(covariates)) | columns.observed(sheet, sensors)
        options: dict[str, Any] = {
            "emission": families,
            "covariates": covariate or (),
            "mean_covariates": on_means,
            "order": order,
            "form": form.value,
            "shared": shared or (),
            "stationary": stationary,
            "labels": labels and columns.labels(sheet, labels),
            "prior": prior,
            "method": method.value,
            "restarts": restarts,
            "rng": seed,
        }
        if len(counts) == 1:
            comparison, result = None, hmm.learn(table, sheet.lengths, n_states=counts[0], **options)
        else:
            folds = (0 if labels else 5) if folds is None else folds
            comparison = hmm.compare_states(
                table, sheet.lengths, n_states=counts, folds=folds, progress=progress, **options
            )
            result = comparison.best(choose.name)
    if output:
        models.save(result.model, by, output)
    if not result.converged:
        terminal.err.print("The fit has not converged. Try more --restarts, fewer states or a --prior.", style="yellow")
    if as_json:
        terminal.print_json(reports.figures(result, comparison))
    else:
        if comparison:
            reports.print_comparison(comparison, choose.value, result)
        reports.print_fit(result, table, sheet.lengths)
    pictures.draw(result.model, sheet, sensors, table, states=draw, residuals=residuals, axis=axis)


def _counts(texts: list[str]) -> list[int]:
    """From such as "2", "2,4" and "1-4"."""
    counts: set[int] = set()
    for text in ",".join(texts).split(","):
        found = re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", text)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= _MOST_STATES:
            raise InputError(
                f"--states must be a number from 1 to {_MOST_STATES}, or a range such as 1-4, not {text!r}"
            )
        counts.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return sorted(counts)
