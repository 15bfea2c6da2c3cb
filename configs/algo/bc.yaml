# @package _global_
# Behavioural cloning: maximum likelihood on demonstrations.
defaults: [_gradient, _demonstrations, _self_]

total_steps: 5000
algo:
  name: bc
  lr: 3e-3
  lr_schedule: cosine
  batch_size: 128
  held_out: 0.1  # the share of the demonstrations that is not fitted, and gives loss/held_out
