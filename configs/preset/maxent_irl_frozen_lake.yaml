# @package _global_
total_steps: 150
algo:
  state_only: true
