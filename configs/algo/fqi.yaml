# @package _global_
# Fitted Q-iteration on a fixed dataset; total_steps counts iterations.
defaults: [_gradient, _self_]

total_steps: 200
algo:
  name: fqi
  lr_schedule: linear
  dataset: null
  dataset_steps: 100_000  # transitions collected first when there is no dataset, by the expert or else at random
  expert: null
  expert_epsilon: 0.3  # the chance that a random action replaces the expert's
  batch_size: 128
  updates_per_train: 100
network:
  activation: relu
env:
  num_envs: 16
