# @package _global_
defaults: [_gradient, _self_]

algo:
  buffer_size: 100_000  # transitions kept for replay
  batch_size: 64  # rows in each minibatch
  warmup_steps: 1000  # env steps of random actions before the first update
  train_every: 1  # env steps between rounds of updates
  updates_per_train: 1  # minibatch updates in each round
network:
  activation: relu
