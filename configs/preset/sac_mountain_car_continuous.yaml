# @package _global_
total_steps: 30_000
algo:
  gamma: 0.995
  temperature: 0.1
  batch_size: 64
  warmup_steps: 0
  train_every: 2
  noise_correlation: 0.97
env:
  normalize_rewards: false  # scaled up, the small cost of fuel would teach the car to stand still
