# @package _global_
# Deep deterministic policy gradient: td3 without its three fixes.
defaults: [td3, _self_]

algo:
  name: ddpg
  critics: 1
  target_noise_std: 0.0
  policy_delay: 1
