# A cluster on EC2 that grows to eight spot machines. Set the image and the instance profile, then:
#   pip install boto3 'ray[default]'
#   ray get-auth-token --generate
#   ray up cluster/launch/ray-up.yaml
#   ray exec cluster/launch/ray-up.yaml 'factory build --variant g2b --n 4000000 --ray auto --out s3://BUCKET/g2b-seed0'
#   ray down cluster/launch/ray-up.yaml
cluster_name: episode-factory
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu
docker:
  image: REGISTRY/episode-factory:TAG
  container_name: factory
  run_options: [--env RAY_AUTH_MODE=token]
file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # the head runs only the driver
    node_config:
      InstanceType: m7a.large
      IamInstanceProfile: { Name: PROFILE_THAT_CAN_START_NODES_AND_WRITE_THE_BUCKET }
  generator:
    min_workers: 1
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: c7a.4xlarge # any mix of x86-64 types with AVX2 gives the same episodes
      InstanceMarketOptions: { MarketType: spot }
      IamInstanceProfile: { Name: PROFILE_THAT_CAN_WRITE_THE_BUCKET }

setup_commands: []
head_setup_commands: []
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
