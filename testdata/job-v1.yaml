data: testdata/flights/train
valid:
  - name: test
    paths: testdata/flights/valid
label: late
drop: [distance]
params:
  objective: binary:logistic
  max_depth: 3
  eval_metric: [logloss, auc]
rounds: 5
early_stopping: 3
model: model.ubj
cluster:
  workers: 2
  memory: 2GiB
  heartbeat_timeout: 30s
