"""cv --time: folds that validate on a later stretch than they train on."""

import datetime

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pytest
from harness import binary, features, put, spoil
from sklearn.model_selection import TimeSeriesSplit

START = datetime.date(2024, 1, 1)


def cv(bench, **job):
    return bench.start("cv", **{"label": "y", "rounds": 4, "time": "t", "folds": 3, "rings": 1, **job})


def days(numbers):
    return pa.array([START + datetime.timedelta(int(n)) for n in numbers])


def fold_metrics(run):
    return [e["metrics"]["valid"] for e in sorted(run.events("fold"), key=lambda e: e["message"].partition("fold ")[2])]


def outcome(run):
    return run.summary["periods"], run.summary["candidates"]


def train_on(bench, period, literal="DATE '{}'", **job):
    """Train one fold as a job of its own, which knows nothing of the later rows."""
    end, start, stop = (
        literal.format(t) for t in (period["train"]["to"], period["valid"]["from"], period["valid"]["to"])
    )
    where, valid_where = f"t <= {end} OR t BETWEEN {start} AND {stop}", f"t >= {start}"
    run = bench.train(**{"rounds": 4, "drop": "t", **job}, where=where, valid_where=valid_where)
    assert run.summary["rows"] == period["train"]["rows"]
    return run.summary["metrics"]["valid"]


def test_the_folds_are_those_of_time_series_split(bench):
    """A model that predicts 0 has the mean label of its fold as its error, and sums of powers of 2 name the rows."""
    order = np.random.default_rng(0).permutation(19)
    first = 1_700_000_000_000_000_000
    data = bench.write("data", pa.table({"t": first + order, "x": np.zeros(19), "y": 2.0**order}), [7])
    run = cv(bench, data=data, gap=2, workers=2, p={"eta": 0, "base_score": 0, "eval_metric": "mae"}).finish()

    def stretch(rows):
        return {"from": str(first + rows[0]), "to": str(first + rows[-1]), "rows": len(rows)}

    expected = list(TimeSeriesSplit(3, gap=2).split(order))
    assert run.summary["periods"] == [{"train": stretch(train), "valid": stretch(valid)} for train, valid in expected]
    assert [m["mae"] for m in fold_metrics(run)] == [np.mean(2.0**valid) for _, valid in expected]
    assert [note for note in run.notes if note.startswith("fold 1 ")] == [
        f"fold 1 trains on {first} to {first + 4} (5 rows), and validates on {first + 7} to {first + 10} (4 rows)"
    ]


def test_each_fold_is_the_job_that_could_have_run_at_its_time(bench):
    """New shops open as time goes on, and nobody recorded a tier at first."""
    rng = np.random.default_rng(1)
    day = np.sort(rng.integers(0, 80, 3000))
    shop = rng.integers(0, 2 + day // 6)
    table, margin = features(3000)
    tier = pa.array([f"tier {k % 3}" for k in shop], mask=day < 30)
    table = put(table, t=days(day), shop=[f"shop {20 - k}" for k in shop], tier=tier, y=margin + shop % 3 > 1)
    job = {"data": bench.write("data", table, [1000]), "p": {"eval_metric": ["auc", "logloss"], "subsample": 0.7}}
    one, three = (cv(bench, **job, gap="1w", workers=w).finish() for w in (1, 3))
    assert outcome(one) == outcome(three)
    periods = one.summary["periods"]
    assert fold_metrics(one) == [train_on(bench, period, **job) for period in periods]
    for period in periods:
        left_out = datetime.date.fromisoformat(period["valid"]["from"]) - datetime.date.fromisoformat(
            period["train"]["to"]
        )
        assert left_out.days - 1 == 7


def test_tuning_ends_with_the_model_of_a_job_that_drops_the_time(bench):
    """The city of the last rows is new, so only the model of all rows knows it."""
    table = binary(900)
    table = put(table, t=days(np.arange(900) // 20), city=[*table["city"].to_pylist()[:850], *["new"] * 50])
    data = bench.write("data", table, [300])
    job = {"data": data, "label": "y", "time": "t", "gap": "2d", "folds": 2, "trials": 3, "rounds": 5}
    job["p"] = {"max_depth": "2..5", "subsample": 0.7}
    tuned = [
        bench.start("tune", **job, workers=workers, rings=rings, model=bench.dir / f"{workers}.ubj").finish().summary
        for workers, rings in [(1, 1), (4, 2)]
    ]
    assert tuned[0]["periods"] == tuned[1]["periods"] and len(tuned[0]["periods"]) == 2
    best = tuned[0]["best"]
    assert best == tuned[1]["best"]
    trained = bench.train(data=data, drop="t", rounds=best["rounds"], p={"subsample": 0.7, **best["params"]})
    assert trained.model.read_bytes() == (bench.dir / "1.ubj").read_bytes() == (bench.dir / "4.ubj").read_bytes()


def test_every_form_of_a_time_gives_the_same_folds(bench):
    day = np.sort(np.random.default_rng(2).integers(0, 12, 400))
    table = put(binary(400), t=days(day))
    stamps = table["t"].cast(pa.timestamp("ns")).cast(pa.timestamp("ns", "America/Lima"))
    pyarrow.csv.write_csv(table, bench.dir / "rows.csv")
    pyarrow.dataset.write_dataset(
        table, bench.dir / "hive", format="parquet", partitioning=["t"], partitioning_flavor="hive", use_threads=False
    )
    nested = put(table.drop("t"), at=pa.StructArray.from_arrays([table["t"].combine_chunks()], ["t"]))
    forms = [
        {"data": bench.write("dates", table)},
        {"data": bench.write("mixed", [table[:150], put(table, t=stamps)[150:]])},
        {"data": bench.write("text", put(table, t=table["t"].cast(pa.string())))},
        {"data": bench.write("nested", nested), "time": "at.t"},
        {"data": bench.dir / "rows.csv", "where": "t >= DATE '2024-01-01'"},
        {"data": bench.dir / "hive"},
    ]
    expected, *others = (outcome(cv(bench, **form, gap="24h").finish()) for form in forms)
    assert others == [expected] * len(others)


def test_nanoseconds_in_a_csv_file_stay_apart(bench):
    path = bench.dir / "rows.csv"
    path.write_text("t,x,y\n" + "".join(f"2024-01-01 00:00:00.00000000{n},{n},{n}\n" for n in range(1, 5)))
    periods = cv(bench, data=path).finish().summary["periods"]
    assert [p["valid"]["from"] for p in periods] == [f"2024-01-01T00:00:00.00000000{n}Z" for n in (2, 3, 4)]


def test_a_query_stays_whole_and_has_its_latest_time(bench):
    rng = np.random.default_rng(3)
    query = rng.integers(0, 40, 600)
    table, margin = features(600)
    table = put(table, q=query, y=np.digitize(margin, [0, 1]))
    spread = query - rng.integers(0, 30, 600) * (np.arange(600) > 300)
    assert (np.array([spread[query == q].max() for q in query]) == query).all()
    job = {"group": "q", "p": {"lambdarank_pair_method": "mean"}}
    spanning = cv(bench, data=bench.write("spanning", put(table, t=spread), [200]), **job, workers=3).finish()
    by_query = cv(bench, data=bench.write("plain", table), **job, time="q").finish()
    assert outcome(spanning) == outcome(by_query)


def lopsided(table):
    """Times by which the first fold's training rows are all with one of three workers, however those are striped."""
    rows = np.arange(len(table))
    return put(table, t=np.where(rows < len(table) // 14, 0, 1 + rows * 3 // len(table)))


@pytest.mark.parametrize(
    "job",
    [
        {"p": {"objective": "reg:absoluteerror", "subsample": 0.6, "colsample_bynode": 0.6, "rate_drop": 0.3}},
        {"p": {"objective": "reg:quantileerror", "quantile_alpha": "0.2,0.8"}, "weight": "n"},
        {"p": {"objective": "survival:cox"}, "storage": "external"},
        {"p": {"objective": "multi:softprob"}, "label": "kind", "drop": "y"},
        {"p": {"objective": "rank:ndcg"}, "label": "kind", "group": "q"},
    ],
    ids=lambda job: job["p"]["objective"],
)
def test_workers_without_training_rows_change_nothing(bench, job):
    table, margin = features(700)
    table = put(table, y=np.exp(margin), kind=np.digitize(margin, [-1, 1]), q=np.arange(700) // 5)
    data = bench.write("data", lopsided(table))
    one, three = (cv(bench, data=data, gap=0, workers=w, **job).finish() for w in (1, 3))
    assert one.summary["periods"][0]["train"]["rows"] == 50
    assert outcome(one) == outcome(three)


def test_workers_without_training_rows_add_no_gradients_of_the_library(bench):
    data = bench.write("data", lopsided(binary(700, coarse=True)))
    job = {"data": data, "sketch": "library", "p": {"base_score": 0.5, "subsample": 0.6, "colsample_bynode": 0.6}}
    one, three = (fold_metrics(cv(bench, **job, workers=w).finish())[0] for w in (1, 3))
    assert one == pytest.approx(three, rel=1e-6)


def test_a_worker_may_have_all_of_its_rows_held_out(bench):
    job = {
        "data": bench.write("data", put(binary(200), g=np.arange(200) // 100)),
        "split_by": "g",
        "valid_fraction": 0.5,
    }
    two = bench.train(**job, workers=2)
    two.same_as(bench.train(**job, workers=1))
    assert two.summary["rows"] == 100


def test_on_drifting_data_only_rolling_folds_tell_what_the_next_month_gives(bench):
    """Each month, fraud moves to other merchants. Plain folds have seen every month's."""
    rng = np.random.default_rng(4)
    month = np.repeat(np.arange(13), 3000)
    merchant, amount = rng.integers(0, 39, len(month)), rng.standard_normal(len(month))
    hot = merchant // 3 == month
    y = rng.random(len(month)) < 1 / (1 + np.exp(3.5 - amount - 3 * hot))
    balance = month + rng.random(len(month))  # It grows with time, as many features do.
    table = pa.table(
        {"t": month, "merchant": [f"m{k}" for k in merchant], "amount": amount, "balance": balance, "y": y}
    )
    job = {"data": bench.write("data", table), "label": "y", "rounds": 30, "p": {"eval_metric": "aucpr"}}

    def promised(**how):
        run = bench.start("cv", **job, where="t < 12", folds=5, **how).finish()
        return run.summary["candidates"][0]["history"][-1]["mean"]["aucpr"]

    plain, rolling = promised(drop="t"), promised(time="t")
    actual = bench.train(**job, drop="t", valid_where="t = 12").summary["metrics"]["valid"]["aucpr"]
    assert plain > 2 * actual
    assert rolling == pytest.approx(actual, rel=0.15)


def test_mistakes(bench):
    table = put(binary(200), t=days(np.arange(200) // 10))
    data, spoiled = bench.write("data", table), bench.write("spoiled", spoil(table, "t", 156, None), [100])
    numbers = bench.write("numbers", put(table, t=np.arange(200) - 999))
    for job, message in [
        ({"data": spoiled, "workers": 2}, 'part-1.parquet, row 57: time "t" is null; drop or fill such rows'),
        ({"data": numbers, "missing": -999}, 'row 1: time "t" is -999, which --missing makes a missing value'),
        ({"time": "tt"}, 'the time column "tt" is missing'),
        ({"gap": 7}, "--gap 7 needs a unit"),
        ({"gap": "5d"}, "--gap 5d leaves the first fold no rows to train on"),
        ({"gap": "soon"}, '--gap "soon" must be a length of time'),
        ({"folds": 20}, '20 folds need at least 21 distinct times, but "t" has 20'),
        ({"split_by": "n"}, "--time and --split-by both choose"),
    ]:
        assert message in cv(bench, **{"data": data, **job}).error()
