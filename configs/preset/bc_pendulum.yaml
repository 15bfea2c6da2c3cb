# @package _global_
total_steps: 3000
algo:
  lr: 1e-2
  expert_episodes: 100
