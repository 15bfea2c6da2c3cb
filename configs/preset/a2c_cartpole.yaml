# @package _global_
total_steps: 80_000
algo:
  lr: 2e-3
  max_grad_norm: 0.01  # so short that every gradient is clipped, and no single fall of the pole outweighs the rest
  lr_schedule: linear
  gamma: 0.98
network:
  hidden: [32]
