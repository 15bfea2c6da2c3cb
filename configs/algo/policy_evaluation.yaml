# @package _global_
# Fit V for a fixed policy (algo.expert, or uniform) by Monte Carlo or bootstrapped targets.
defaults: [_gradient, _self_]

default_estimator: td
algo:
  name: policy_evaluation
  lr: 3e-3
  lr_schedule: linear
  expert: null
  steps_per_batch: 500
  epochs: 4
  batch_size: 64
eval:
  stochastic: true
