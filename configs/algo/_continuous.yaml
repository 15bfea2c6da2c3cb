# @package _global_
defaults: [_off_policy, _self_]

total_steps: 50_000
algo:
  batch_size: 128
  buffer_size: 1_000_000
  critics: 2  # independent Q networks, of which the least is believed
  tau: 0.005  # the share of the online weights that each update mixes into the target network; 1 copies them
  noise_correlation: 0.0  # between one step's exploration noise and the next's; near 1 it keeps its direction
