# @package _global_
total_steps: 299_008
algo:
  lr_schedule: linear
env:
  normalize_observations: true
  normalize_rewards: true
