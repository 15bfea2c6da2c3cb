# @package _global_
# Proximal policy optimisation.
defaults: [_proximal, _self_]

default_hidden: [[32, 32], [64, 64]]  # an mlp's layers for a small env, and for any other
total_steps: 300_000
algo:
  name: ppo
  gamma: 0.995
  lr: 1.5e-3
  lr_schedule: linear
  weight_decay: 0.2
  initial_std: 0.5
  rollout_steps: 256
  epochs: 6
  estimate_every: 2  # epochs after which the advantages are estimated again, with the critic as it then is; null for never
estimator:
  lam: 0.9
network:
  activation: relu
  rms_norm: true
