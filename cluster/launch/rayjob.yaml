# One build as a job of KubeRay 1.5.1 or later. Set the image, its Ray version and the bucket, then:
#   kubectl create secret generic episode-factory \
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
  rayClusterSpec:
    rayVersion: "2.52.0" # KubeRay allows a token only if this is 2.52.0 or later
    authOptions:
      mode: token # KubeRay makes the token, gives it to every pod, and sends it when it asks for the job's status
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # the head runs only the driver
      template:
        spec:
          containers:
            - name: head
              image: &image REGISTRY/episode-factory:TAG
              envFrom: &secrets [{ secretRef: { name: episode-factory } }]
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
              node.kubernetes.io/instance-type: c7a.4xlarge # any mix of x86-64 types with AVX2 gives the same episodes
            containers:
              - name: worker
                image: *image
                envFrom: *secrets
                resources:
                  limits: { cpu: "15", memory: 16Gi }
