# Four ranks as an Indexed Job. It needs a volume claim named "work" that all pods can write, and a secret:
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
  # A loss ends every rank, so this allows 3. The new pods resume from the checkpoint.
  backoffLimit: 12
  podFailurePolicy:
    rules:
      - action: FailJob # bad input
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      subdomain: xgbrun
      restartPolicy: Never
      containers:
        - name: xgbrun
          image: xgbrun
          args:
            - train
            - --world-size=4
            - --tracker=xgbrun-0.xgbrun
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
