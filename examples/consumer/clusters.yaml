defaults:
  base_node_instance_type: m7i.2xlarge
  arc-runners:
    github_config_url: https://github.com/example-org
    github_secret_name: github-app
  job-quota:
    max_pods: 500

clusters:
  demo:
    region: us-east-2
    cluster_name: example-ci-demo
    base:
      single_nat_gateway: true
      nat_secondary_ip_count: 0
    job-quota:
      max_pods: 200
    modules: [karpenter, arc, job-quota, nodepools, arc-runners, keda]
