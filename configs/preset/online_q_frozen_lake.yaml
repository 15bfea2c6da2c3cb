# @package _global_
default_network: linear
total_steps: 50_000
algo:
  optimizer: sgd
  lr: 0.1
  epsilon_end: 0.3
  epsilon_fraction: 0.5
