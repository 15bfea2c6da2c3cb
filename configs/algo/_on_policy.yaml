# @package _global_
defaults: [_gradient, _self_]

algo:
  initial_std: 0.6  # the first spread of the Gaussian policy over Box actions, where 1 is half the action's range
env:
  num_envs: 8
