"""The commands that read data files."""

import sys
from argparse import Namespace

from symreg.cli.common import chosen_spec, emit, protect_inputs
from symreg.cli.parser import split_names
from symreg.errors import InputError
from symreg.predictor import cuts_of, finite_parameters
from symreg.tables import json_report, plot, report
from symreg.tables.coding import listed
from symreg.tables.dataset import read_dataset
from symreg.tables.fitting import FitOptions, fit_dataset
from symreg.tables.prediction import predictions_csv
from symreg.tables.reader import FileOptions, Table
from symreg.tables.roles import Roles
from symreg.tables.saved import SavedFit


def fit_command(options: Namespace) -> int:
    spec = chosen_spec(options)
    if (options.lam is not None or options.cv is not None) != (spec.penalty is not None):
        needed = "a penalized model needs --lam X or --cv K."
        raise InputError(needed if spec.penalty else "--lam and --cv need a penalty (--penalty).")
    if options.no_intercept and spec.labels == "ordered":
        raise InputError("--no-intercept is not for ordered classes: the cuts take its place.")
    if options.plot and options.cv is None:
        raise InputError("--plot draws what --cv finds; give --cv K too.")
    if options.plot:
        plot.plot_format(options.plot)
    for output in (options.output, options.plot):
        protect_inputs(output, options.data, options.model)
    roles = Roles(
        options.response,
        options.features,
        options.exclude or (),
        options.categorical or (),
        options.weights,
        options.offset,
        _column_sources(options),
        _varied_features(options),
        options.order,
        options.baseline,
    )
    data = read_dataset(_table(options), roles, spec)
    settings = FitOptions(
        options.lam,
        options.cv,
        options.standardize,
        not options.no_intercept,
        options.tol,
        options.max_iter,
    )
    fitted = fit_dataset(spec, data, settings)
    result = fitted.result
    if options.format == "json":
        emit(json_report.as_json(spec, data, fitted))
    else:
        emit(report.as_text(spec, data, fitted, settings))
    if data.left_out:
        print(
            f"warning: a class whose rows have no weight is left out: {listed(data.left_out)}.",
            file=sys.stderr,
        )
    if fitted.warning:
        print(f"warning: {fitted.warning}", file=sys.stderr)
    if fitted.validation and fitted.validation.is_still_falling:
        print(
            f"warning: the held-out loss is still falling at λ = {result.lam:.6g}, the smallest "
            "that was tried. A smaller --lam, or no penalty, may predict better.",
            file=sys.stderr,
        )
    if options.output and result.converged:
        estimates = result.theta, finite_parameters(result), cuts_of(result)
        emit(SavedFit(spec, result.lam, data.schema, *estimates).to_json(), options.output)
    elif options.output:
        print(f"{options.output} was not written, since the fit did not converge.", file=sys.stderr)
    if options.plot and fitted.validation:
        plot.save_plot(options.plot, fitted.validation, options.standardize)
    return 0 if result.converged else 1


def predict_command(options: Namespace) -> int:
    protect_inputs(options.output, options.data, options.fit_file)
    saved = SavedFit.read(options.fit_file)
    emit(predictions_csv(saved, _table(options)), options.output)
    return 0


def _column_sources(options: Namespace) -> dict[str, str]:
    sources: dict[str, str] = {}
    for name, column in options.column:
        if column is not None and sources.setdefault(name, column) != column:
            raise InputError(f"--column gives {name} two columns; choose one.")
    return sources


def _varied_features(options: Namespace) -> dict[str, list[str]]:
    features: dict[str, list[str]] = {}
    for name, text in options.vary:
        if text is not None:
            if not (names := split_names(text)):
                raise InputError(f"--vary {name}= names no column. For one number, use --estimate.")
            features.setdefault(name, []).extend(names)
    return features


def _table(options: Namespace) -> Table:
    return Table(
        options.data,
        FileOptions(not options.no_header, options.delimiter, options.decimal, options.encoding),
    )
