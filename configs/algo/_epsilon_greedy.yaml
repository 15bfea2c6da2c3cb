# @package _global_
algo:
  epsilon_start: 1.0  # the chance of a random action at first
  epsilon_end: 0.05  # and at last
  epsilon_fraction: 0.2  # the share of total_steps over which it falls
