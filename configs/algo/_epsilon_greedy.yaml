# @package _global_
algo:
  epsilon_start: 1.0  # the chance of a random action at first
  epsilon_end: 0.05  # the chance of a random action once it has fallen
  epsilon_fraction: 0.2  # the share of total_steps over which the chance of a random action falls
