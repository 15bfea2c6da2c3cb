# @package _global_
# Soft actor-critic, with automatic temperature.
defaults: [_continuous, _self_]

algo:
  name: sac
  temperature: 1.0  # the weight of entropy beside reward, at first
  tune_temperature: true  # adjust it to hold the entropy at minus the number of action dimensions
