"""Callbacks, objectives and metrics, against plain XGBoost. test_contract.py has them on each engine."""

import json
import pickle

import numpy as np
import optuna
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import f1_score
from support import few_flights, queries, rows, run_manual
from xgboost import callback

import xgbrun
from xgbrun._callbacks import Callbacks
from xgbrun._reports import Decision, Question, Round

TRAIN, VALID = (rows(count, seed)[["a", "n", "y"]].astype("float32") for count, seed in ((600, 0), (300, 1)))
PARAMS = {"objective": "binary:logistic", "max_depth": 4}
QUIET = {"label": "y", "threads": 1, "progress": False}


def matrix(frame):
    return xgboost.DMatrix(frame.drop(columns="y"), frame.y)


def focal(margins, rows):
    """Its hessian is negative for rows that are far off."""
    odds, label = 1 / (1 + np.exp(-margins)), rows.get_label()
    return odds - label, odds * (1 - odds) - 0.3 * (np.abs(odds - label) > 0.6)


def two_values(margins, rows):
    wrong = (margins > 0) != rows.get_label()
    return [("worst", np.abs(margins).max()), ("error", wrong.mean())]


class Diary(callback.TrainingCallback):
    def __init__(self):
        self.calls = []

    def before_training(self, model):
        self.calls.append(("begin", model.num_boosted_rounds()))
        return model

    def before_iteration(self, model, epoch, evals_log):
        self.calls.append(("before", epoch, model.num_boosted_rounds()))

    def after_iteration(self, model, epoch, evals_log):
        names = [(name, metric, len(log)) for name, logs in evals_log.items() for metric, log in logs.items()]
        self.calls.append(("after", epoch, names, model.predict(matrix(VALID)).tolist()))
        model.set_param({"max_depth": 1 + epoch % 3})

    def after_training(self, model):
        self.calls.append(("end", model.num_boosted_rounds()))
        return model


@pytest.mark.parametrize("save_best", [False, True])
def test_all_three_do_what_they_do_in_xgboost(tmp_path, save_best):
    def callbacks(folder):
        (tmp_path / folder).mkdir()
        return [
            Diary(),
            callback.LearningRateScheduler(lambda epoch: 0.9**epoch),
            callback.TrainingCheckPoint(tmp_path / folder, interval=2, as_pickle=save_best),
            callback.EvaluationMonitor(logger=(lambda line: printed.setdefault(folder, []).append(line))),
            callback.EarlyStopping(rounds=3, save_best=save_best),
        ]

    printed, history, theirs, ours = {}, {}, callbacks("theirs"), callbacks("ours")
    first = xgboost.train(PARAMS, matrix(TRAIN), 2) if save_best else None
    code = {"obj": focal, "custom_metric": two_values}
    evals = [(matrix(TRAIN), "train"), (matrix(VALID), "valid")]
    want = xgboost.train(
        PARAMS,
        evals[0][0],
        50,
        evals=evals,
        evals_result=history,
        verbose_eval=False,
        callbacks=theirs,
        xgb_model=first,
        **code,
    )
    job = {"params": PARAMS, "rounds": 50, "train_metrics": True, "sketch": "library", "init_model": first, **QUIET}
    result = xgbrun.train(TRAIN, valid=VALID, callbacks=ours, workers=1, **job, **code)

    got = result.booster()
    assert ours[0].calls == theirs[0].calls
    assert (got.get_dump(with_stats=True), got.best_iteration) == (want.get_dump(with_stats=True), want.best_iteration)
    assert 3 < result.rounds == len(history["valid"]["error"]) < 50
    assert result.best_round == result.rounds - 3 * save_best
    assert result.metrics["valid"]["error"] == result.history["valid"]["error"][result.best_round - 1]
    for name, logs in history.items():
        assert result.history[name] == {metric: pytest.approx(log, abs=1e-6) for metric, log in logs.items()}
    assert [line.count("\t") for line in printed["ours"]] == [6] * result.rounds
    saved = sorted((tmp_path / "theirs").iterdir())
    assert saved
    for path in saved:
        load = (lambda p: pickle.loads(p.read_bytes())) if save_best else (lambda p: xgboost.Booster(model_file=p))
        assert load(tmp_path / "ours" / path.name).get_dump() == load(path).get_dump()


def test_a_callback_that_only_watches_leaves_the_bytes_as_they_are():
    job = {"params": PARAMS, "rounds": 5, **QUIET}
    watched = xgbrun.train(rows(300), callbacks=[callback.TrainingCallback()], **job)
    assert watched.model == xgbrun.train(rows(300), **job).model


def test_a_new_process_restores_early_stopping_from_a_checkpoint_folder(tmp_path):
    def run(**options):
        stopping = callback.EarlyStopping(rounds=4, metric_name="worst")
        job = {"params": PARAMS, "custom_metric": two_values, "obj": focal, **QUIET}
        return xgbrun.train(TRAIN, valid=VALID, callbacks=[stopping], **job, **options)

    run(rounds=3, checkpoint=tmp_path)
    resumed, undisturbed = run(checkpoint=tmp_path), run(workers=2)
    assert resumed.rounds == 5
    assert (resumed.model, resumed.history) == (undisturbed.model, undisturbed.history)


def test_optuna_prunes_a_trial_through_a_callback():
    class Pruning(callback.TrainingCallback):
        def __init__(self, trial):
            self.trial = trial

        def after_iteration(self, model, epoch, evals_log):
            self.trial.report(evals_log["valid"]["logloss"][-1], step=epoch)
            if self.trial.should_prune():
                raise optuna.TrialPruned

    def objective(trial):
        job = {"params": {**PARAMS, "eta": [0.3, 0.001][trial.number]}, "rounds": 4, **QUIET}
        return xgbrun.train(TRAIN, valid=VALID, callbacks=[Pruning(trial)], **job).metrics["valid"]["logloss"]

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
    study.optimize(objective, n_trials=2)
    assert [(t.state.name, len(t.intermediate_values)) for t in study.trials] == [("COMPLETE", 4), ("PRUNED", 1)]


def seen_by(keyword, frame, **options):
    """Return the arguments of the last call of an objective or a metric."""
    calls = []

    def function(scores, rows):
        calls.append((scores, rows))
        return (scores * 0 + 0.1, scores * 0 + 1) if keyword == "obj" else ("zero", 0)

    xgbrun.train(frame, valid=frame, rounds=1, workers=1, **{**QUIET, keyword: function, **options})
    return calls[-1]


def test_functions_get_the_shapes_and_the_fields_that_xgboost_gives_them():
    three = TRAIN.assign(y=np.arange(600) % 3, z=TRAIN.a * 2)
    classes = {"objective": "multi:softmax", "num_class": 3}
    assert seen_by("obj", three, params=classes)[0].shape == (600, 3)
    assert set(seen_by("custom_metric", three, params=classes)[0]) == {0, 1, 2}

    margins, known = seen_by("obj", three, label=["y", "z"])
    np.testing.assert_array_equal(margins, np.full((600, 2), 0.5))
    np.testing.assert_array_equal(known.get_label().reshape(600, 2), three[["y", "z"]])

    ranked = queries(400).sort_values("query").assign(w=lambda frame: frame["query"] + 1.0)
    _, known = seen_by("custom_metric", ranked, group="query", weight="w", params={"objective": "rank:ndcg"})
    assert sorted(zip(known.get_weight(), known.get_group(), strict=True)) == sorted(ranked.w.value_counts().items())

    times = pd.DataFrame({"a": TRAIN.a, "low": 1.0, "high": np.inf})
    bounds = {"label": None, "label_lower": "low", "label_upper": "high", "params": {"objective": "survival:aft"}}
    assert seen_by("obj", times, **bounds)[1].get_float_info("label_upper_bound").tolist() == [np.inf] * 600


def test_a_search_is_judged_by_the_metric_under_the_name_of_its_function():
    def closeness(scores, rows):
        return "ignored", -np.abs(scores - rows.get_label()).mean()

    search = {"search": {"eta": [0.001, 0.5]}, "folds": 2, "rounds": 3, "params": PARAMS, **QUIET}
    best = xgbrun.cv(TRAIN, custom_metric=closeness, maximize=True, **search).best
    assert (best.params, sorted(best.metrics["mean"])) == ({"eta": 0.5}, ["closeness", "logloss"])


class Calling(callback.TrainingCallback):
    def __init__(self, function):
        self.function = function

    def after_iteration(self, model, epoch, evals_log):
        self.function(model)


def test_a_search_does_not_guess_against_the_name_of_a_value():
    def score(*_):
        return "auc", 0.5

    with pytest.raises(xgbrun.InputError, match=r'"score" and of its value "auc" disagree.*set maximize'):
        xgbrun.cv(TRAIN, custom_metric=score, folds=2, rounds=1, workers=1, **QUIET)


@pytest.mark.parametrize(("name", "direction"), [("precision", "risen"), ("f1", "fallen")])
def test_early_stopping_takes_xgboosts_direction_and_says_so(name, direction):
    def rising():
        values = iter(range(9))
        return {"custom_metric": lambda *_: (name, next(values))}

    events, evals = [], {"evals": [(matrix(VALID), "valid")], "verbose_eval": False}
    want = xgboost.train(PARAMS, matrix(TRAIN), 4, early_stopping_rounds=2, **evals, **rising())
    got = xgbrun.train(TRAIN, valid=VALID, rounds=4, early_stopping=2, on_event=events.append, **rising(), **QUIET)
    assert got.best_round == want.best_iteration + 1
    (note,) = [event["message"] for event in events if "early stopping" in event.get("message", "")]
    assert f"watches {name} " in note and direction in note


def test_the_keyword_may_cut_the_model_before_the_best_round_of_a_callback():
    values = iter(range(9))
    stopping = callback.EarlyStopping(rounds=5, metric_name="logloss", save_best=True)
    job = {"params": PARAMS, "early_stopping": 2, "custom_metric": lambda *_: ("worse", next(values)), **QUIET}
    result = xgbrun.train(TRAIN, valid=VALID, callbacks=[stopping], **job)
    assert (result.rounds, result.best_round, result.booster().best_iteration) == (3, 1, 0)


def test_the_configuration_has_the_parameters_in_effect():
    seen = []

    class Halving(callback.TrainingCallback):
        def before_iteration(self, model, epoch, evals_log):
            config = json.loads(model.save_config())["learner"]
            tree = config["gradient_booster"]["tree_train_param"]
            seen.append((config["objective"]["name"], tree["max_depth"], float(tree["eta"])))
            model.set_param("learning_rate", 9)
            model.set_param("eta", float(tree["eta"]) / 2)

    job = {"rounds": 3, "workers": 1, **QUIET}
    result = xgbrun.train(TRAIN, params=PARAMS | {"learning_rate": 1}, callbacks=[Halving()], **job)
    assert seen == [("binary:logistic", "4", eta) for eta in (1, 0.5, 0.25)]
    scheduled = xgbrun.train(TRAIN, params=PARAMS | {"eta": 1}, eta_schedule=[0.5, 0.25, 0.125], **job)
    assert result.booster().get_dump() == scheduled.booster().get_dump()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"obj": lambda *_: 1 / 0}, xgbrun.Error, r'(?s)objective "<lambda>" failed.*test_callbacks.py.*ZeroDivision'),
        ({"obj": lambda margins, _: (margins[None], margins)}, xgbrun.Error, r"grad has the shape \(1, 600\)"),
        ({"custom_metric": lambda *_: 0.5}, xgbrun.Error, r"must return \(name, value\)"),
        ({"callbacks": [Calling(lambda model: model.set_param("subsample", 0.5))]}, xgbrun.InputError, "subsample can"),
        ({"callbacks": [Calling(lambda model: model.load_model("x"))]}, TypeError, "cannot change the trees"),
        ({"callbacks": [print]}, TypeError, "must be an xgboost.callback.TrainingCallback"),
        ({"callbacks": callback.TrainingCallback()}, TypeError, "takes a list"),
        ({"callbacks": [callback.LearningRateScheduler(lambda _: np.nan)]}, xgbrun.InputError, "eta must be finite"),
        ({"obj": lambda *_: None}, xgbrun.Error, r"must return a pair \(grad, hess\), not None"),
        ({"params": {"objective": focal}}, TypeError, "give a function as `obj`"),
        ({"obj": "reg:gamma"}, TypeError, "goes in params"),
        ({"maximize": True}, xgbrun.InputError, "is about custom_metric"),
    ],
)
def test_faulty_code_is_named(options, error, message):
    with pytest.raises(error, match=message):
        xgbrun.train(TRAIN, valid=VALID, workers=1, **QUIET, **options)


def test_only_the_call_that_a_loss_interrupts_is_made_again():
    model = bytes(xgboost.train(PARAMS, matrix(TRAIN), 1).save_raw())
    calls, replies, loss = [], [], xgbrun.LostError("gone")
    before = Calling(lambda booster: calls.append(booster.set_param("eta", 0.5)))
    callbacks = Callbacks([before, Calling(lambda booster: calls.append(len(booster.get_dump())))])

    def ask(number, *news):
        return callbacks.answer(Question(Round(number, 0, False, {}), replies.append), iter(news))

    ask(0)
    assert ask(1, [(0, {"event": "note"})], [(1, loss)]) == [(0, {"event": "note"}), (1, loss)]
    ask(0)
    assert ask(1, [], [(0, Question(model))]) == []
    ask(1)
    wanted, decided = Decision(wants_model=True), Decision(params={"eta": "0.5"})
    assert calls == [None, 1]
    assert replies == [Decision(), wanted, Decision(), wanted, decided, decided]


def test_the_manual(tmp_path, monkeypatch):
    valid = pd.read_parquet(few_flights(tmp_path) / "valid")
    monkeypatch.chdir(tmp_path)
    names = run_manual("callbacks.md")
    for name, output, threshold in (("result", "margin", -1), ("summed", "value", 0.25)):
        scores = xgbrun.load(names[name]).predict(valid, output=output).iloc[:, 0]
        assert names[name].metrics["valid"]["f1"] == pytest.approx(f1_score(valid.late, scores > threshold))
