# @package _global_
total_steps: 49_920
algo:
  gamma: 0.99
  lr: 3e-3
  rollout_steps: 32
  estimate_every: null
