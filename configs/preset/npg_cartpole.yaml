# @package _global_
total_steps: 40_960
algo:
  lr_schedule: linear
  rollout_steps: 64
  max_kl: 0.02
  value_lr: 1e-2
network:
  hidden: [32]
