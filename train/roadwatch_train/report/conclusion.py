"""Which model, how good, and how far to trust it. Each sentence appears only when the results bear it out."""

from collections.abc import Iterator
from typing import NamedTuple

from roadwatch_export.stored.model import BINARY, MULTICLASS
from roadwatch_train.data.dataset import Json, Role
from roadwatch_train.report.wording import count, decimal, fraction, interval, listing, percent, title
from roadwatch_train.study.protocol.guards import LABEL_DERIVED, SHORTCUT
from roadwatch_train.study.protocol.selection import LENIENT, STRICT, TARGETS

WEAK_RECALL, FEW_ROWS, MANY_NEAR = 0.9, 30, 0.25
NEEDS_NETWORKS = "Cross-validation needs real captures of two or more networks, named in the `network` column."


class Tile(NamedTuple):
    value: str
    name: str
    detail: str


class Caveat(NamedTuple):
    lead: str
    text: str
    warns: bool = True


class Conclusion(NamedTuple):
    headline: str
    basis: str
    tiles: list[Tile]
    caveats: list[Caveat]


def conclude(results: Json) -> Conclusion:
    study, detector = results["study"], results["detector"]
    caveats = [Caveat("A step failed.", f"{one['step']}: {one['why']}") for one in results["failures"]]
    caveats += [Caveat(f"{title(name)} was skipped.", f"{why}.") for name, why in results["skipped"].items()]
    if detector and detector["cross_validation"]:
        return _of_detector(detector["cross_validation"], [*caveats, *(_about_split(results) if study else ())])
    if held_out := incidents_of(detector):
        return _of_held_out(held_out, caveats)
    if detector:
        basis = (
            f"No figure here is of the model that `roadwatch export` takes. {NEEDS_NETWORKS} "
            "Holding captures out needs three or more of a class."
        )
        return Conclusion("The XGBoost detector was trained, but could not be measured", basis, [], caveats)
    if study and BINARY in study["models"].get(study["selected"][BINARY], {}):
        return _of_study(results, caveats)
    why = results.get("no_study") or "the chosen model did not come through training and testing"
    return Conclusion("Nothing was measured", f"There is no test figure: {why}.", [], caveats)


def incidents_of(detector: Json | None) -> Json | None:
    """The detector's results by incident: on other networks, or failing that on captures that were held out."""
    return detector and (detector["cross_validation"] or detector.get("held_out"))


def _incident_tiles(alone: Json) -> list[Tile]:
    return [
        Tile(percent(alone["found_share"], 0), "attacks found", f"95% interval {interval(alone['found_share'], 0)}"),
        Tile(percent(alone["named_share"], 0), "named rightly", f"95% interval {interval(alone['named_share'], 0)}"),
        Tile(count(alone["false"]), "false incidents", f"in {alone['benign_captures']} benign captures"),
        Tile(f"{decimal(alone['median_delay_s'], 2)} s", "median delay", "from an attack's start to its alert"),
    ]


def _of_held_out(held_out: Json, caveats: list[Caveat]) -> Conclusion:
    alone, kind = held_out["alone"], "simulated " * held_out["simulated"]
    caveats.append(Caveat("It was not tested on another network.", NEEDS_NETWORKS))
    if kind:
        caveats.append(Caveat("The test traffic is simulated,", "so these figures say nothing of a real network."))
    found = f"finds {alone['found']} of {alone['attacks']} attacks" if alone["attacks"] else "was tested on no attack"
    return Conclusion(
        f"The XGBoost detector {found} in {kind}captures that it has not seen",
        f"It was fitted again without {held_out['captures']} captures, which then went through the meter, the exported "
        "models and the incident layer. The detector that `roadwatch export` takes is fitted to all.",
        _incident_tiles(alone),
        caveats,
    )


def _of_detector(validation: Json, caveats: list[Caveat]) -> Conclusion:
    alone, laid_over = validation["alone"], validation["laid_over"]
    text = "They are optimistic wherever features and settings were chosen with these captures in view."
    caveats.append(Caveat("These are cross-validated figures.", text))
    if laid_over:
        text = f"Laid over another network's traffic, {laid_over['found']} of {laid_over['attacks']} were found."
        caveats.append(Caveat("Attacks amid ordinary traffic.", text, laid_over["found"] < laid_over["attacks"]))
    if thin := [name for name, row in alone["classes"].items() if row["attacks"] < 5]:
        caveats.append(Caveat("Some classes rest on under five attacks:", f"{listing(thin)}."))
    found = f"finds {alone['found']} of {alone['attacks']} attacks on networks it has not seen"
    return Conclusion(
        f"The XGBoost detector {found if alone['attacks'] else 'was tested on no real attack'}",
        f"{len(validation['folds'])}-fold cross-validation by network, on real captures only, through the meter, "
        "the exported models and the incident layer.",
        _incident_tiles(alone),
        caveats,
    )


def _of_study(results: Json, caveats: list[Caveat]) -> Conclusion:
    study = results["study"]
    name, classifier = study["selected"][BINARY], study["selected"][MULTICLASS]
    target, model = STRICT, study["models"][name][BINARY]
    if model["validation"]["recall"] == 0 and model["validation_false_positives"][STRICT] <= TARGETS[STRICT]:
        target = LENIENT
        text = f"On validation rows the best caught nothing at that rate, so the figures here are for {LENIENT}."
        caveats.append(Caveat(f"No model can be set for {STRICT} false positives.", text))
    point = model["test"]["at"][target]
    recall, false = point["recall"], point["false_positives"]
    tiles = [
        Tile(percent(recall), "of attack rows caught", f"{fraction(recall)}; 95% interval {interval(recall)}"),
        Tile(percent(false), "of benign rows flagged", f"{fraction(false)}; 95% interval {interval(false)}"),
    ]
    if novel := point["novel"]["recall"]:
        tiles.append(Tile(percent(novel), "of novel attack rows caught", f"{fraction(novel)} with no copy in training"))
    if named := study["models"].get(classifier, {}).get(MULTICLASS):
        test = named["test"]
        detail = f"{title(classifier)}, over {len(test['classes'])} classes; accuracy {percent(test['accuracy'])}"
        tiles.append(Tile(decimal(test["macro"]["f1"], 3), "macro F1 in naming the class", detail))
    chosen = f"Chosen from {len(study['models'])} models" if len(study["models"]) > 1 else "Fitted"
    simulated = ", in a test with simulated traffic" if results["data"]["source"].get("simulated_test") else ""
    return Conclusion(
        f"{title(name)} catches {percent(recall)} of attack rows and flags {percent(false)} of benign ones{simulated}",
        f"{chosen} and set for {target} false positives on validation rows, then frozen and tested once on "
        f"{count(study['test_part']['rows'])} other rows.",
        tiles,
        [*caveats, *_about_scores(results, name, target), *_about_data(results, name, target)],
    )


def _about_scores(results: Json, name: str, target: str) -> Iterator[Caveat]:
    point = results["study"]["models"][name][BINARY]["test"]["at"][target]
    false, rate = point["false_positives"], TARGETS[target]
    benign = next(iter(results["study"]["split"]["rows"]["validation"].values()))
    if benign * rate < 1:
        yield Caveat(
            f"The {target} threshold is a guess.", f"Validation had only {count(benign)} benign rows to set it on."
        )
    if (lowest := results["study"]["models"][name][BINARY]["validation_false_positives"][target]) > rate:
        text = (
            "Most attacks share one score with some benign rows, "
            f"so catching them flags {percent(lowest)} of the benign validation rows."
        )
        yield Caveat(f"Tied scores rule out {target} false positives.", text)
    elif false["low"] > rate:
        text = f"{percent(false)} of benign test rows were flagged, against a target of {target}."
        for facet, tally in point["false_positives_by"].items():
            worst = max(tally, key=lambda key: tally[key]["hits"])
            text += f" The {facet} with most is “{worst}” ({tally[worst]['hits']:,} of {false['hits']:,})."
        yield Caveat("The threshold did not hold.", text)
    elif false["high"] > rate:
        text = f"{count(false['of'])} benign test rows leave the true rate anywhere from {interval(false)}."
        yield Caveat(f"Too few rows to confirm {target} false positives.", text)
    labels = sorted(point["labels"].items(), key=lambda item: item[1]["value"])
    if weak := [f"{label} ({fraction(found)})" for label, found in labels if found["value"] < WEAK_RECALL]:
        yield Caveat("Some attacks get through.", f"Caught: {listing(weak)}.")
    if few := [label for label, found in labels if found["of"] < FEW_ROWS]:
        yield Caveat(f"Under {FEW_ROWS} test rows say little", f"about {listing(few)}.")
    if other := _point(results, "random", name, target):
        text = f"It gives {_both(other)}. Near-copies of test flows are then in training, so do not quote it."
        yield Caveat("A random split, for comparison.", text, warns=False)


def _about_split(results: Json) -> Iterator[Caveat]:
    study, source = results["study"], results["data"]["source"]
    if study["split"]["method"] in ("duplicates", "capture"):
        yield Caveat("The split is weaker than it should be.", f"Rows were split {study['split']['description']}.")
    if source.get("simulated_test"):
        text = "in whole or part, so the figures for rows say nothing of a real network."
        yield Caveat("The test traffic is simulated,", text)


def _about_data(results: Json, name: str, target: str) -> Iterator[Caveat]:
    study, source = results["study"], results["data"]["source"]
    yield from _about_split(results)
    if unsampled := source.get("unsampled"):
        text = (
            f"{count(unsampled)} rows were not drawn. Rare labels keep more than their share, "
            "which shifts precision and accuracy, but not the recall of a label."
        )
        yield Caveat("Training and test are of a sample.", text)
    if (near := study["test_part"]["near_copies"]["all"])["value"] > MANY_NEAR:
        distant = study["models"][name][BINARY]["test"]["at"][target]["no_near_copy"]
        text = f"On the others it gives {_both(distant)}."
        yield Caveat(f"{percent(near, 0)} of test rows have a near copy in training.", text)
    if absent := [label for label, rows in study["split"]["rows"]["training"].items() if not rows]:
        yield Caveat("Never seen in training:", f"{listing(absent)}.")
    if leaks := [entry["column"] for entry in study["left_out"] if entry["why"] == LABEL_DERIVED]:
        yield Caveat("A leak was caught.", f"Left out for giving the label away: {listing(leaks)}.", warns=False)
    used = (one for one in study["single_columns"] if one["used"] and one["balanced_accuracy"] >= SHORTCUT)
    if shortcut := next(used, None):
        text = f"{shortcut['column']} alone has a balanced accuracy of {percent(shortcut['balanced_accuracy'], 1)}."
        yield Caveat("The data has a shortcut.", text)
    if lacking := [entry["column"] for entry in study["left_out"] if entry["why"] == Role.UNMETERED.value]:
        text = f"It cannot reproduce {listing(lacking)}."
        if other := _point(results, "all-columns", name, target):
            own = study["models"][name][BINARY]["test"]["at"][target]
            text += f" With them the same model gives {_both(other)}, and without them {_both(own)}."
        yield Caveat("Only the meter's columns were used.", text)
    if study["obstacle"]:
        yield Caveat("These models cannot run on packets:", f"{study['obstacle']}.")
    if source["kind"] == "tables":
        text = "Training and test rows share hosts and attack tools, so this score does not predict another network."
        yield Caveat("This is one data set.", text)
    else:
        yield Caveat(
            "Rows are not incidents.", "They are thinned and varied; `roadwatch evaluate` scores whole attacks."
        )


def _point(results: Json, comparison: str, name: str, target: str) -> Json | None:
    model = results["comparisons"].get(comparison, {}).get("models", {}).get(name)
    return model[BINARY]["test"]["at"][target] if model else None


def _both(point: Json) -> str:
    return f"{percent(point['recall'])} recall at {percent(point['false_positives'])} false positives"
