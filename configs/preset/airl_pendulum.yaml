# @package _global_
total_steps: 49_152  # no longer: once the policy matches the expert, the reward has nothing left to tell apart
algo:
  gamma: 0.95
  lr: 2e-3
  state_only: true
