"""xgbrun eval gives scikit-learn's metrics and those of train, on any workers."""

import hashlib
import json
import os
import signal
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
import xgboost
from browser import look
from harness import BINARY, SECRET, binary, dmatrix, environment, features, flags, frame, put, spoil
from sklearn import calibration, metrics

NAME = '</td><img src=x onerror="document.title=1">'


def judge(bench, **options):
    """Return the result, without what differs from run to run."""
    result = bench.start("eval", **options).finish().summary
    del result["summary"]
    return result


def weighted(table, seed=0):
    return put(table, w=np.random.default_rng(seed).uniform(0, 2, len(table)).astype(np.float32))


def python_model(path, table, label, columns=("a", "b", "n", "city"), rounds=5, **params):
    data = xgboost.DMatrix(frame(table, columns), label, enable_categorical=True)
    booster = xgboost.train({"nthread": 1, "max_depth": 3, **params}, data, rounds)
    booster.save_model(path)
    return booster


def binary_metrics(y, p, w):
    precision, recall, thresholds = metrics.precision_recall_curve(y, p, sample_weight=w)
    precise, sensitive = np.flatnonzero(precision[:-1] >= 0.7)[0], np.flatnonzero(recall[:-1] >= 0.8)[-1]
    return {
        "auc": metrics.roc_auc_score(y, p, sample_weight=w),
        "average-precision": metrics.average_precision_score(y, p, sample_weight=w),
        "logloss": metrics.log_loss(y, p.astype(float), sample_weight=w),
        "brier": metrics.brier_score_loss(y, p.astype(float), sample_weight=w),
        "accuracy": metrics.accuracy_score(y, p > 0.5, sample_weight=w),
        "precision": metrics.precision_score(y, p > 0.5, sample_weight=w),
        "recall@0.3": metrics.recall_score(y, p >= 0.3, sample_weight=w),
        "f1@0.6": metrics.f1_score(y, p >= 0.6, sample_weight=w),
        "threshold-for-precision@0.7": thresholds[precise],
        "recall-at-precision@0.7": recall[precise],
        "threshold-for-recall@0.8": thresholds[sensitive],
        "precision-at-recall@0.8": precision[sensitive],
    }


def test_a_binary_model_from_python_by_segment(bench):
    """Its few trees leave many ties. Each worker gets mostly one class."""
    train, table = binary(3000, 1), weighted(binary(6000)).sort_by("y")
    booster = python_model(bench.dir / "m.json", train, train["y"], objective="binary:logistic")
    y, w, p = table["y"].to_numpy(), table["w"].to_numpy(), booster.inplace_predict(frame(table))
    odd = pa.array(table["n"].to_numpy() % 2 == 1, mask=table["n"].to_numpy() > 39)
    table = put(table, y=np.where(y, "churned", "stayed"), odd=odd, tens=table["n"].to_numpy() // 20 * 5)
    expected = binary_metrics(y, p, w)
    job = {"model": bench.dir / "m.json", "label": "y", "positive": "churned", "by": ["odd", "tens"]}
    data = bench.write("data", table, [10, 4000])

    result = judge(bench, **job, data=data, weight="w", metric=list(expected), workers=3)
    assert (result["rows"], result["classes"]) == (6000, ["stayed", "churned"])
    assert result["metrics"] == pytest.approx(expected, abs=1e-6)
    assert result["confusion"] == pytest.approx(metrics.confusion_matrix(y, p > 0.5, sample_weight=w.astype(float)))
    for column, values in {"odd": [False, True, None], "tens": [0, 5, 10]}.items():
        assert [segment["value"] for segment in result["by"][column]] == values
        for segment in result["by"][column]:
            rows = np.array([value == segment["value"] for value in table[column].to_pylist()])
            assert segment["rows"] == rows.sum()
            assert segment["metrics"] == pytest.approx(binary_metrics(y[rows], p[rows], w[rows]), abs=1e-6)

    pyarrow.csv.write_csv(table, bench.dir / "data.csv")
    assert judge(bench, **job, data=bench.dir / "data.csv", weight="w", metric=list(expected), workers=1) == result

    plain = judge(bench, **job, data=data, threshold=0, workers=1)
    observed, predicted = calibration.calibration_curve(y, p.astype(float), n_bins=10)
    assert [bin["observed"] for bin in plain["calibration"]] == pytest.approx(observed, abs=1e-6)
    assert [bin["predicted"] for bin in plain["calibration"]] == pytest.approx(predicted, abs=1e-6)
    counts = [bin["weight"] for bin in plain["calibration"]]
    assert plain["metrics"]["ece"] == pytest.approx(np.average(abs(observed - predicted), weights=counts), abs=1e-6)
    assert (plain["metrics"]["recall"], plain["metrics"]["precision"]) == (1, y.mean())


def test_classes_in_another_order_and_other_features(bench):
    table, margin = features(3000)
    names = np.array(["low", "mid", "high"])
    number = np.digitize(margin, [-1, 1])
    table = weighted(put(table, y=names[number]))
    data, w = bench.write("data", table), table["w"].to_numpy()
    run = bench.train(data=data, drop="w", rounds=3, p={"objective": "multi:softmax"}, workers=1)
    other = python_model(bench.dir / "m.ubj", table, number, ("a", "n"), objective="multi:softprob", num_class=3)

    def expected(margins, y):
        p = np.exp(margins.astype(float))
        p /= p.sum(axis=1, keepdims=True)
        macro = {"y_true": y, "y_pred": p.argmax(axis=1), "sample_weight": w, "average": "macro"}
        return {
            "auc": metrics.roc_auc_score(y, p, sample_weight=w, multi_class="ovr", average="weighted"),
            "mlogloss": metrics.log_loss(y, p, sample_weight=w),
            "brier": metrics.brier_score_loss(y, p, sample_weight=w),
            "average-precision": metrics.average_precision_score(y, p, sample_weight=w),
            "accuracy": metrics.accuracy_score(y, p.argmax(axis=1), sample_weight=w),
            "precision": metrics.precision_score(**macro),
            "recall": metrics.recall_score(**macro),
            "f1": metrics.f1_score(**macro),
        }

    margins = run.booster.inplace_predict(frame(table), predict_type="margin")
    sorted_number = np.searchsorted(sorted(names), names[number])
    mine = expected(margins, sorted_number)
    theirs = expected(other.inplace_predict(frame(table, ("a", "n")), predict_type="margin"), number)
    job = {"model": run.model, "against": bench.dir / "m.ubj", "data": data, "weight": "w", "metric": list(mine)}
    result = judge(bench, **job, **{"class": list(names)}, workers=2)
    assert result["metrics"] == pytest.approx(mine, abs=1e-6)
    assert result["against"]["metrics"] == pytest.approx(theirs, abs=1e-6)
    confusion = metrics.confusion_matrix(sorted_number, margins.argmax(axis=1), sample_weight=w.astype(float))
    assert result["confusion"] == pytest.approx(confusion)
    for name, difference in result["against"]["difference"].items():
        assert difference["value"] == pytest.approx(mine[name] - theirs[name], abs=1e-6)
        assert difference["low"] < difference["value"] < difference["high"]
    assert 'classes "high", "low", "mid" and --against has "0", "1", "2"' in bench.start("eval", **job).error()


def test_the_interval_is_that_of_resampling_rows_in_numpy(bench):
    """The other model has the opposite positive class."""
    table = binary(4000)
    y = table["y"].to_numpy()
    data = bench.write("data", put(table, y=y == 1))
    new = bench.train(data=data, p={"objective": "binary:logistic"}, workers=1)
    old = bench.train(data=data, positive="false", drop="n", rounds=4, workers=1)
    p, q = new.booster.inplace_predict(frame(table)), 1 - old.booster.inplace_predict(frame(table, ("a", "b", "city")))
    job = {"model": new.model, "against": old.model, "data": data, "metric": ["auc", "brier"]}
    result = judge(bench, **job, workers=1)
    assert judge(bench, **job, workers=3) == result
    assert judge(bench, **job, seed=1, workers=1)["against"]["difference"] != result["against"]["difference"]

    resamples = np.random.default_rng(0).integers(0, len(y), (300, len(y)))
    for name, metric in {"auc": metrics.roc_auc_score, "brier": lambda y, p: np.mean((y - p) ** 2)}.items():
        difference = result["against"]["difference"][name]
        spread = np.std([metric(y[rows], p[rows]) - metric(y[rows], q[rows]) for rows in resamples])
        assert difference["value"] == pytest.approx(metric(y, p) - metric(y, q), abs=1e-6)
        assert difference["high"] - difference["low"] == pytest.approx(2 * 1.96 * spread, rel=0.15)


def test_regression_and_quantiles(bench):
    table, margin = features(3000)
    y = (1e5 + margin).astype(np.float32).astype(float)
    table = weighted(put(table, y=y))
    job, w = {"data": bench.write("data", table), "label": "y", "weight": "w", "workers": 2}, table["w"].to_numpy()
    p = python_model(bench.dir / "mean.ubj", table, y).inplace_predict(frame(table)).astype(float)
    assert judge(bench, **job, model=bench.dir / "mean.ubj")["metrics"] == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, p, sample_weight=w),
            "mae": metrics.mean_absolute_error(y, p, sample_weight=w),
            "r2": metrics.r2_score(y, p, sample_weight=w.astype(float)),
            "bias": np.average(p - y, weights=w),
        },
        abs=1e-6,
    )
    booster = python_model(bench.dir / "q.ubj", table, y, objective="reg:quantileerror", quantile_alpha=[0.1, 0.9])
    low, high = booster.inplace_predict(frame(table)).astype(float).T
    losses = [metrics.mean_pinball_loss(y, p, alpha=alpha, sample_weight=w) for p, alpha in [(low, 0.1), (high, 0.9)]]
    assert judge(bench, **job, model=bench.dir / "q.ubj")["metrics"] == pytest.approx(
        {
            "quantile": np.mean(losses),
            "coverage@0.1": np.average(y <= low, weights=w),
            "coverage@0.9": np.average(y <= high, weights=w),
            "interval-coverage": np.average((low <= y) & (y <= high), weights=w),
        },
        abs=1e-6,
    )


def with_columns(rows, seed):
    table, margin = features(rows, seed)
    time = np.exp(margin / 2).round(1) + 0.1
    censored = table["n"].to_numpy() % 4 == 0
    query = np.random.default_rng(seed).integers(0, 60, rows)  # The rows of a query are scattered.
    return put(
        weighted(table),
        flag=np.where(margin > 0, 5, 3),
        second=1 * (margin > 1),
        third=1 * (margin < -1),
        time=time,
        upper=np.where(censored, np.inf, time),
        signed=np.where(censored, -time, time),
        grade=np.digitize(margin, [0, 1, 2]),
        query=[f"q{k}" for k in query],
        query_weight=1.0 + query % 3,
        offset=margin / 10,
    )


TRAINED = {
    "binary:logistic": (
        {"label": "flag", "positive": "3", "base_margin": "offset"},
        {},
        "auc aucpr logloss error@0.7 ams@0.2 pre@50 map@50 ndcg@50",
    ),
    "reg:logistic": ({"label": ["second", "third"]}, {"weight": "w"}, "auc aucpr logloss error rmse"),
    "multi:softprob": ({"label": "grade"}, {}, "auc aucpr mlogloss merror"),
    "reg:tweedie": (
        {"label": "time"},
        {"weight": "w"},
        "rmse rmsle mae mape mphe poisson-nloglik gamma-deviance gamma-nloglik tweedie-nloglik@1.2",
    ),
    "reg:expectileerror": ({"label": "time"}, {}, "expectile"),
    "rank:ndcg": ({"label": "grade"}, {"group": "query", "weight": "query_weight"}, "ndcg ndcg@3- auc"),
    "survival:cox": ({"label": "signed"}, {}, "cox-nloglik"),
    "survival:aft": ({}, {"label_lower": "time", "label_upper": "upper"}, "aft-nloglik interval-regression-accuracy"),
}


@pytest.mark.parametrize("objective", TRAINED)
def test_the_metrics_of_train(bench, objective):
    """All roles come from the model."""
    stored, given, names = TRAINED[objective]
    params = {"objective": objective, "eval_metric": names.split()}
    params |= {"reg:expectileerror": {"expectile_alpha": "0.2,0.7"}, "reg:tweedie": {"huber_slope": 3}}.get(
        objective, {}
    )
    params |= {"aft_loss_distribution": "logistic"} if objective == "survival:aft" else {}
    valid = bench.write("valid", with_columns(1500, 1), [700])
    job = {"data": bench.write("train", with_columns(1500, 0)), "features": ["a", "b", "city"], "rounds": 4}
    run = bench.start("train", **job, **stored, **given, valid=valid, p=params, workers=1).finish()

    job = {"model": run.model, "against": run.model, "against_rounds": 2, "data": valid, "metric": names.split()}
    result = judge(bench, **job, by="city", workers=3)
    tolerance = 1e-12 if objective == "survival:cox" else 0
    assert result["metrics"] == pytest.approx(run.summary["metrics"]["valid"], rel=tolerance, abs=0)
    assert result["against"]["metrics"] == pytest.approx(run.history[2]["valid"], rel=tolerance, abs=0)
    if objective in ("rank:ndcg", "survival:cox"):
        assert judge(bench, **job, **given, by="city", workers=1) == result
        one = judge(bench, **job, **given, where="city = 'city 0'", workers=1)
        assert result["by"]["city"][0]["metrics"] == one["metrics"]


def test_a_stored_weight_counts_unless_it_is_dropped_replaced_or_absent(bench):
    table = weighted(put(binary(1000), ones=np.ones(1000)))
    data = bench.write("data", table)
    run = bench.train(data=data, weight="w", drop="ones", rounds=2, workers=1)
    errors = (bench.scores(run, data) - table["y"].to_numpy()) ** 2
    job = {"model": run.model, "data": data, "metric": "rmse"}
    for change, weights, note in [
        ({}, table["w"].to_numpy(), 'as in training, --weight is "w"'),
        ({"drop": "w"}, None, ""),
        ({"weight": "ones"}, None, ""),
        ({"data": bench.write("plain", table.drop_columns("w"))}, None, "so its rows count equally"),
    ]:
        judged = bench.start("eval", **job | change).finish()
        assert judged.summary["metrics"]["rmse"] == pytest.approx(np.average(errors, weights=weights) ** 0.5, abs=1e-6)
        assert [note in each for each in judged.notes] == [True] * bool(note)


def test_bad_rows_are_located(bench):
    table = binary(3000)
    table = weighted(put(table, y=np.where(table["y"].to_numpy(), "yes", "no"), id=np.arange(3000)))
    model = bench.train(data=bench.write("train", table), drop=["w", "id"], rounds=1, workers=1).model
    cases = [
        (spoil(table, "y", 2500, "maybe"), {}, 'row 2501: label "y" is "maybe", but the model\'s classes are "no"'),
        (spoil(table, "y", 7, None), {}, 'row 8: label "y" is null'),
        (spoil(table, "w", 7, -1), {"weight": "w"}, 'row 8: weight "w" is -1, but weights must be finite'),
        (table, {"by": "id"}, '--by "id" has more than 1000 distinct values'),
        (table, {"where": "n > 99"}, "the data has no rows that satisfy --where"),
    ]
    for i, (spoilt, options, message) in enumerate(cases):
        assert message in bench.start("eval", model=model, data=bench.write(str(i), spoilt), **options).error()


def test_warnings_say_which_model_they_are_about(bench):
    table = binary(300)
    python_model(bench.dir / "new.json", table, table["y"], ("a", "b"), objective="binary:logistic")
    old = python_model(bench.dir / "old.json", table, table["y"], objective="binary:logistic")
    old.set_attr(best_iteration="1")
    old.save_model(bench.dir / "old.json")
    data = bench.write("data", put(table, city=["Atlantis"] * 300))
    run = bench.start("eval", model=bench.dir / "new.json", against=bench.dir / "old.json", label="y", data=data)
    said = run.finish().stderr
    assert '--against: values of categories unseen in training count as missing: 300 in all (300 in "city")' in said
    assert "--against: the model's best_iteration is round 2 of 5, but all rounds score; give --against-rounds" in said


def test_rows_that_would_not_fit_are_refused(bench):
    """Their 2,000 probabilities each would take 8 GB. A few of them do fit under the same limit."""
    table = binary(20)
    python_model(bench.dir / "m.ubj", table, table["y"], ("a",), rounds=1, objective="multi:softprob", num_class=2000)
    zeros = np.zeros(1_000_000, np.float32)
    job = {"model": bench.dir / "m.ubj", "label": "y", "workers": 1, "prefix": ["prlimit", f"--data={2 << 30}"]}
    refusal = bench.start("eval", **job, data=bench.write("many", pa.table({"a": zeros, "y": zeros}))).error()
    assert "needs 9.7 GiB for the labels and predictions of 1000000 rows, but has 2.0 GiB" in refusal
    assert judge(bench, **job, data=bench.write("few", table))["rows"] == 20


def test_ranks_of_a_scheduler_and_the_lineage(bench, port):
    table = binary(3000)
    python_model(bench.dir / "m.ubj", table, table["y"], objective="binary:logistic")
    job = {"model": "m.ubj", "against": "m.ubj", "against_rounds": 2, "label": "y", "by": "city", "threshold": 0.4}
    job |= {"data": bench.write("data", table), "cwd": bench.dir}
    place = {"world_size": 2, "tracker": f"127.0.0.1:{port}", "env": SECRET}
    first, second = (bench.start("eval", **job, **place, rank=rank) for rank in range(2))
    result = first.finish().summary
    assert second.finish().stdout == ""

    lineage = result.pop("summary")["lineage"]
    checksum = hashlib.sha256((bench.dir / "m.ubj").read_bytes()).hexdigest()
    assert (lineage["input_model_sha256"], lineage["against_sha256"]) == (checksum, checksum)
    (bench.dir / "job.json").write_text(json.dumps(lineage["job"]))
    assert judge(bench, config=bench.dir / "job.json", workers=1) == result

    words = flags(model="m.ubj", data="data", label="y", metric="auc", by="city", workers=1)
    text = subprocess.check_output([BINARY, "eval", "-q", *words], cwd=bench.dir, env=environment(), text=True)
    lines = [line.split() for line in text.splitlines()]
    assert ["auc", f"{result['metrics']['auc']:#.5g}"] in lines
    assert lines[-1][:2] == ["(missing)", str(table["city"].null_count)]


@pytest.mark.hosts  # Chromium looks for its makers' servers.
def test_the_page_after_a_killed_worker(bench):
    table = binary(30_000)
    table = put(table, **{NAME: np.where(table["y"].to_numpy() & (table["n"].to_numpy() > 9), NAME, "plain")})
    data = bench.write("data", table)
    model = bench.train(data=data, p={"objective": "binary:logistic"}, workers=1).model
    job = {"model": model, "against": model, "against_rounds": 1, "data": data, "by": [NAME, "city"]}
    run = bench.start("eval", **job, metric=["auc", "logloss"], report=bench.dir / "run.html", workers=2)
    run.until("worker", count=2)
    os.kill(run.pid(1), signal.SIGKILL)
    result = run.finish().summary
    assert result.pop("summary")["restarts"] == 1
    assert judge(bench, **job, metric=["auc", "logloss"], report=bench.dir / "other.html", workers=3) == result

    page = look(
        bench.dir,
        """plots: all('figure').map(f => [f.querySelector('b').innerText,
            [...f.querySelectorAll('polyline')].map(line => line.points.length)]),
        metrics: rows('metrics'), confusion: rows('confusion'), importance: rows('importance'),
        segments: all('.segments').map(table => [...table.rows].map(row => row.cells[0].innerText)),
        bars: all('#importance .bar').map(bar => bar.offsetWidth),
        events: all('#events li').map(item => item.innerText)""",
    )
    assert (page["title"], page["foreign"], page["overflows"]) == (f"{model} · xgbrun", 0, False)
    assert [title for title, _ in page["plots"][:3]] == ["ROC", "Precision and recall", "Calibration"]
    assert all(len(lines) == 2 and min(lines) > 2 for _, lines in page["plots"])
    assert [(row[0], row[1], row[-1]) for row in page["metrics"]] == [
        (name, f"{result['metrics'][name]:#.5g}", "better") for name in ("auc", "logloss")
    ]
    assert [[int(cell) for cell in row[1:3]] for row in page["confusion"]] == result["confusion"]
    assert page["segments"][0] == [NAME, NAME, "plain"] and page["segments"][1][-1] == "(missing)"
    assert page["importance"][0][0] == NAME and page["bars"] == sorted(page["bars"], reverse=True)
    assert [event[:11] for event in page["events"]] == ["Lost rank 1"]


def test_the_details_of_a_small_set_have_all_rows(bench):
    table, margin = features(1500)
    booster = python_model(bench.dir / "m.ubj", table, margin)
    data = bench.write("data", put(table, y=margin))
    details = judge(bench, model=bench.dir / "m.ubj", data=data, label="y", report=bench.dir / "r.html", workers=2)[
        "details"
    ]
    shap = abs(booster.predict(dmatrix(table), pred_contribs=True)).mean(axis=0)
    importance = {feature["feature"]: feature["shap"] for feature in details["importance"]}
    assert importance == pytest.approx(dict(zip(booster.feature_names, shap[:-1], strict=True)), abs=1e-6)
    residuals = margin - booster.inplace_predict(frame(table))
    assert [row["residual"] for row in details["residuals"]] == pytest.approx(residuals, abs=1e-6)
