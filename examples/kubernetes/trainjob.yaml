# Four ranks under Kubeflow Trainer, whose XGBoost runtime sets the DMLC_* variables.
# Mount /work in that runtime, and give its pods the fsGroup of indexed-job.yaml. That file also shows the secret.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: xgbrun
spec:
  runtimeRef:
    name: xgboost-distributed
  trainer:
    image: xgbrun:1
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
