"""The commands that read data files."""

import sys
from argparse import Namespace

from symreg.cli.common import chosen_spec, emit, protect_inputs
from symreg.errors import InputError
from symreg.loading import load
from symreg.model.ranges import LABELS
from symreg.tables import plot, report
from symreg.tables.dataset import Roles, read_dataset
from symreg.tables.fitting import FitOptions, fit_dataset
from symreg.tables.prediction import predictions_csv
from symreg.tables.reader import FileOptions, Table
from symreg.tables.saved import SavedFit


def fit_command(options: Namespace) -> int:
    spec = chosen_spec(options)
    if (options.lam is not None or options.cv is not None) != (spec.penalty is not None):
        needed = "a penalized model needs --lam X or --cv K."
        raise InputError(needed if spec.penalty else "--lam and --cv need a penalty (--penalty).")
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
    )
    data = read_dataset(_table(options), roles, LABELS[spec.labels])
    module = load(spec)
    settings = FitOptions(
        options.lam,
        options.cv,
        options.standardize,
        not options.no_intercept,
        options.tol,
        options.max_iter,
    )
    fitted = fit_dataset(module, data, settings)
    result = fitted.result
    if options.format == "json":
        emit(report.as_json(module, spec, data, fitted))
    else:
        emit(report.as_text(module, spec, data, fitted, settings))
    if fitted.warning:
        print(f"warning: {fitted.warning}", file=sys.stderr)
    if options.output and result.converged:
        saved = SavedFit(
            spec, result.lam, data.response, data.features, data.offset_name, result.theta.tolist()
        )
        emit(saved.to_json(), options.output)
    elif options.output:
        print(f"{options.output} was not written, since the fit did not converge.", file=sys.stderr)
    if options.plot and fitted.validation:
        plot.save_plot(options.plot, fitted.validation, data.terms, options.standardize)
    return 0 if result.converged else 1


def predict_command(options: Namespace) -> int:
    protect_inputs(options.output, options.data, options.fit_file)
    saved = SavedFit.read(options.fit_file)
    emit(predictions_csv(saved, _table(options)), options.output)
    return 0


def _table(options: Namespace) -> Table:
    return Table(
        options.data,
        FileOptions(not options.no_header, options.delimiter, options.decimal, options.encoding),
    )
