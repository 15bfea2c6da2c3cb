# @package _global_
algo:
  value_lr: 3e-3  # the critic's step size
  value_epochs: 4  # passes over each batch to fit the critic
  value_batch_size: 128  # rows in each of the critic's minibatches
