# @package _global_
total_steps: 99_328
algo:
  gamma: 0.95
  lr: 3e-3
  weight_decay: 0.05
  batch_size: 128
  rollout_steps: 128
