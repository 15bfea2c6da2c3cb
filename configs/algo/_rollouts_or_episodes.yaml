# @package _global_
defaults: [_on_policy, _episodes, _critic_fit, _self_]

algo:
  episodes_per_batch: null
