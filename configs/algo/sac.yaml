# @package _global_
# Soft actor-critic, with automatic temperature.
defaults: [_continuous, _self_]

algo:
  name: sac
  temperature: 0.03  # the weight of entropy beside the scaled reward, at first
  tune_temperature: true  # adjust it to hold the entropy at minus the number of action dimensions
