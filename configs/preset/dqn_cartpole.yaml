# @package _global_
total_steps: 49_920
algo:
  batch_size: 64
  train_every: 128
  updates_per_train: 24
  n_step: 10
