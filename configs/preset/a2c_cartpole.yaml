# @package _global_
total_steps: 81_920
algo:
  lr: 5e-3
  lr_schedule: linear
  rollout_steps: 16
env:
  normalize_observations: true
network:
  hidden: [32]
