# @package _global_
default_network: linear
algo:
  lr: 0.01
  dataset_steps: 200_000
  batch_size: 256
  updates_per_train: 50
