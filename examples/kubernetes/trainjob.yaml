# Four ranks under Kubeflow Trainer, whose XGBoost runtime sets the DMLC_* variables.
# Mount /work in that runtime, and set XGBRUN_SECRET as in indexed-job.yaml.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: xgbrun
spec:
  runtimeRef:
    name: xgboost-distributed
  trainer:
    image: xgbrun
    numNodes: 4
    command:
      - xgbrun
      - train
      - --data=/work/flights/train
      - --label=late
      - --checkpoint=/work/checkpoints
      - --model=/work/model.ubj
    env:
      - name: XGBRUN_SECRET
        valueFrom: {secretKeyRef: {name: xgbrun, key: XGBRUN_SECRET}}
    resourcesPerNode:
      limits: {cpu: "8", memory: 16Gi}
