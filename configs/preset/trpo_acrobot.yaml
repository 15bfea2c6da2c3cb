# @package _global_
total_steps: 99_328
algo:
  lr_schedule: linear
  max_kl: 0.03
  value_lr: 1e-2
network:
  hidden: [32]
