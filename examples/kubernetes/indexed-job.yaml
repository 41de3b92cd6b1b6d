# Four ranks as an Indexed Job, for Kubernetes 1.31 or later. It needs the image of the Dockerfile beside this file,
# a volume claim named "work" that all pods can write, and a secret:
#
#   kubectl create secret generic xgbrun --from-literal=XGBRUN_SECRET=$(openssl rand -hex 32)
apiVersion: v1
kind: Service
metadata:
  name: xgbrun
spec:
  clusterIP: None # gives each pod a name, such as xgbrun-0.xgbrun
  publishNotReadyAddresses: true
  selector:
    job-name: xgbrun
---
apiVersion: batch/v1
kind: Job
metadata:
  name: xgbrun
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A loss ends every rank, and the new pods resume from the checkpoint. This allows 3 losses. With backoffLimit,
  # each failed pod would double the pause before the new ones, to 10 minutes after the second loss.
  backoffLimitPerIndex: 3
  maxFailedIndexes: 0
  successPolicy:
    rules:
      - succeededIndexes: "0" # Rank 0 has written the model, so no other rank is worth starting again.
  podFailurePolicy:
    rules:
      - action: FailJob # bad input
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      subdomain: xgbrun
      restartPolicy: Never
      securityContext:
        fsGroup: 65534 # lets the image's user write to the volume
      containers:
        - name: xgbrun
          image: xgbrun:1
          args:
            - train
            - --world-size=4
            - --tracker=xgbrun-0.xgbrun
            - --join-timeout=15m # how long the ranks wait for a pod that has no node yet
            - --node=$(NODE_NAME)
            - --data=/work/flights/train
            - --label=late
            - --checkpoint=/work/checkpoints
            - --model=/work/model.ubj
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          envFrom:
            - secretRef: {name: xgbrun}
          resources:
            limits: {cpu: "8", memory: 16Gi} # The CPU limit is the rank's allotment.
          volumeMounts:
            - {name: work, mountPath: /work}
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: work}
