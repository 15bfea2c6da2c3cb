# @package _global_
total_steps: 99_840
algo:
  batch_size: 64
  train_every: 128
  updates_per_train: 32
