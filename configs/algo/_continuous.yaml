# @package _global_
defaults: [_off_policy, _self_]

default_hidden: [[64, 64], [80, 80]]
total_steps: 60_000
algo:
  lr: 2e-3
  lr_schedule: linear
  weight_decay: 0.1
  batch_size: 128
  buffer_size: 1_000_000
  critics: 2  # independent Q networks, of which the least is believed
  tau: 0.05  # the share of the online weights that each update mixes into the target network; 1 copies them
  noise_correlation: 0.0  # between one step's exploration noise and the next's; near 1 it keeps its direction
env:
  num_envs: 4
network:
  rms_norm: true
