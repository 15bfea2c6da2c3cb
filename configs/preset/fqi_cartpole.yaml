# @package _global_
total_steps: 100
algo:
  gamma: 1.0  # after K iterations, Q is how many of the next K steps the pole stays up
  updates_per_train: 50
network:
  activation: elu
