import argparse
import shlex
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from roadwatch.base.text import printable
from roadwatch.errors import CheckError, InputError
from roadwatch_train.commands.arguments import bundle_path
from roadwatch_train.data.tables.options import add_table_options, reading_of
from roadwatch_train.workers.options import add_worker_options, between, limit_threads

# Spelt out, and the rest imported only in `run`, so that --help loads no numerical library.
MODELS = "tree", "forest", "xgboost", "lightgbm", "logistic", "knn", "cnn", "isolation"
PRESETS = "study1", "study2", "study3"
IMBALANCE = "weights", "smote", "both", "none"
LEAST_ROWS = 100
FROM_OPTIONS = {"data", "out", "overwrite", "seed", "start", "false_alarms_per_day", "jobs", "cluster", "no_cache"}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="a labels.csv, or tables: CSV, gzip, Parquet, folders")
    add("--out", required=True, type=Path, metavar="RUN", help="a new folder for the run")
    add("--overwrite", action="store_true", help="replace a finished run in that folder")
    add(
        "--models",
        type=_some_of(MODELS),
        default=MODELS,
        metavar="A,B",
        help=f"default: {', '.join(MODELS)}",
    )
    add(
        "--presets",
        type=_some_of([*PRESETS, "none"]),
        metavar="A,B",
        help=f"studies' own protocols to run beside the leak-aware one: {', '.join(PRESETS)} or none; "
        "default: on tables all, without the slow CNN",
    )
    add("--imbalance", choices=IMBALANCE, default="weights", help="default: %(default)s")
    add(
        "--max-rows",
        type=between(LEAST_ROWS, 10**12),
        metavar="N",
        help="training rows for every model; default: all of a table that fits in memory, "
        "or a sample of captures' rows, and fewer for the slow models",
    )
    add("--explain-all", action="store_true", help="SHAP values for every test row, even of the slow models")
    add("--seed", type=between(0, 2**31 - 1), default=0, metavar="N", help="default: %(default)s")
    add = parser.add_argument_group("improving a bundle").add_argument
    add(
        "--from",
        dest="start",
        type=bundle_path,
        metavar="BUNDLE",
        help="keep what this bundle knows, and learn from the captures too; `default` is the packaged one",
    )
    add(
        "--false-alarms-per-day",
        type=_rate,
        metavar="N",
        help="the most that the result may raise on the ordinary captures",
    )
    parser.add_argument_group("captures").add_argument(
        "--set-aside",
        type=Path,
        metavar="FILE",
        help="networks, one a line, whose cross-validated results are also given by themselves",
    )
    add_table_options(parser, training=True)
    add_worker_options(parser)


def run(args: argparse.Namespace) -> int:
    limit_threads(args.jobs)
    if args.start:
        return _from_bundle(args)
    if args.false_alarms_per_day is not None:
        raise InputError("--false-alarms-per-day needs --from")
    return _from_nothing(args)


def _from_bundle(args: argparse.Namespace) -> int:
    from roadwatch.models.bundle import read_bundle
    from roadwatch_train.data.captures.label_check import check_labels
    from roadwatch_train.data.captures.labels import label_files, read_labels
    from roadwatch_train.improve.pipeline import Request
    from roadwatch_train.run.executors import executors_for
    from roadwatch_train.run.folder import REPORT, new_run
    from roadwatch_train.run.improvement import train_from

    configure(plain := argparse.ArgumentParser())
    for name, default in vars(plain.parse_args(["DATA", "--out", "RUN"])).items():
        if name not in FROM_OPTIONS and getattr(args, name) != default:
            raise InputError(f"--{name.replace('_', '-')} does not go with --from, which improves the detector alone")
    if not (listing := label_files(args.data)):
        args.data[0].stat()  # a mistyped name gets the system's own error
        raise InputError(f"{args.data[0]}: is no labels.csv; --from learns from the captures that one lists")
    content, captures = read_bundle(args.start), [capture for path in listing for capture in read_labels(path)]
    check_labels(captures, refuse=True)
    request = Request(content, str(args.start), captures, args.seed, args.false_alarms_per_day)
    with new_run(args.out, overwrite=args.overwrite) as draft:
        train_from(request, draft, executors_for(args))
    print(f"Wrote {printable(str(args.out / REPORT))}.", _next_step(args.out))
    return 0


def _from_nothing(args: argparse.Namespace) -> int:
    from roadwatch_train.report.terminal import summary
    from roadwatch_train.run.executors import executors_for
    from roadwatch_train.run.folder import REPORT, RESULTS, new_run
    from roadwatch_train.run.training import Options, train
    from roadwatch_train.study.protocol.presets import Protocol, with_unmetered

    protocol = Protocol(
        models=args.models,
        imbalance=args.imbalance,
        max_rows=args.max_rows,
        capped=not args.max_rows,
        explain_all=args.explain_all,
        seed=args.seed,
    )
    options = Options(
        protocol=with_unmetered(protocol) if args.all_columns else protocol,
        presets=args.presets and tuple(name for name in args.presets if name != "none"),
        windows=args.windows,
        reading=reading_of(args),
        set_aside=_networks_in(args.set_aside) if args.set_aside else frozenset(),
    )
    with new_run(args.out, overwrite=args.overwrite) as draft:
        results = train(args.data, options, draft, executors_for(args))
    print(summary(results))
    written = args.out / (REPORT if (args.out / REPORT).is_file() else RESULTS)
    no_bundle = "This run gives no bundle: neither packets nor a table give the columns that --windows derived."
    exports = results["detector"] or results["study"]["scores_tables"]
    print(f"Wrote {printable(str(written))}.", _next_step(args.out) if exports else no_bundle)
    if failed := [failure["step"] for failure in results["failures"]]:
        raise CheckError(f"the run was written without these steps, which failed: {'; '.join(failed)}")
    return 0


def _next_step(out: Path) -> str:
    return f"Next: roadwatch export {printable(shlex.quote(str(out)))} --out BUNDLE"


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more")


def _some_of(known: Collection[str]) -> Callable[[str], tuple[str, ...]]:
    def names(text: str) -> tuple[str, ...]:
        given = {name.strip().lower() for name in text.split(",")}
        if unknown := sorted(given - set(known)):
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(known)}")
        return tuple(name for name in known if name in given)

    return names


def _networks_in(path: Path) -> frozenset[str]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    if not (names := frozenset(line.strip() for line in lines if line.strip() and not line.startswith("#"))):
        raise InputError(f"{path}: names no network")
    return names
