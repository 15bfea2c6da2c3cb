# @package _global_
# Proximal policy optimisation.
defaults: [_proximal, _self_]

algo:
  name: ppo
