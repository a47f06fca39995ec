# One build as a KubeRay job. Set the image and the bucket, then:
#   kubectl create secret generic episode-factory --from-literal=RAY_AUTH_TOKEN="$(openssl rand -hex 32)" \
#     --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#   kubectl apply -f cluster/launch/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: episode-factory
spec:
  entrypoint: factory build --variant g2b --n 4000000 --out s3://BUCKET/g2b-seed0
  shutdownAfterJobFinishes: true
  backoffLimit: 2 # a second attempt resumes the first
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      containers:
        - name: submitter
          image: &image REGISTRY/episode-factory:TAG
          env: &authentication [{ name: RAY_AUTH_MODE, value: token }]
          envFrom: &secrets [{ secretRef: { name: episode-factory } }]
  rayClusterSpec:
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # the head runs only the driver
      template:
        spec:
          containers:
            - name: head
              image: *image
              env: *authentication
              envFrom: *secrets
              resources:
                limits: { cpu: "2", memory: 8Gi }
    workerGroupSpecs:
      - groupName: generators
        replicas: 8
        minReplicas: 8
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            nodeSelector:
              node.kubernetes.io/instance-type: c7a.4xlarge # one kind of machine gives one numeric fingerprint
            containers:
              - name: worker
                image: *image
                env: *authentication
                envFrom: *secrets
                resources:
                  limits: { cpu: "15", memory: 16Gi }
